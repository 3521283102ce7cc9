#include "compiler/emit/llvm/llvm_values.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include <bit>

#include "runtime/base/error.h"

namespace hone {
namespace {

using llvm::Value;
using Builder = llvm::IRBuilder<>;
namespace intrinsic = llvm::Intrinsic;

Value* emit_cast(Builder& ir, DType from, DType to, Value* value, llvm::Type* type) {
  if (to == DType::boolean) {
    Value* zero = llvm::Constant::getNullValue(value->getType());
    return is_float(from) ? ir.CreateFCmpUNE(value, zero) : ir.CreateICmpNE(value, zero);
  }
  if (is_float(from) && is_float(to)) return ir.CreateFPCast(value, type);
  if (is_float(to))
    return is_signed(from) ? ir.CreateSIToFP(value, type) : ir.CreateUIToFP(value, type);
  if (!is_float(from)) return ir.CreateIntCast(value, type, is_signed(from));
  return is_signed(to) ? ir.CreateFPToSI(value, type) : ir.CreateFPToUI(value, type);
}

Value* emit_intrinsic(Builder& ir, const std::string& name, llvm::Type* result,
                      std::span<Value* const> args) {
#if LLVM_VERSION_MAJOR >= 20
  const intrinsic::ID id = intrinsic::lookupIntrinsicID(name);
#else
  const intrinsic::ID id = llvm::Function::lookupIntrinsicID(name);
#endif
  // A kernel's own loops may name it.
  const auto require = [&](bool holds) {
    if (!holds)
      throw InputError("LLVM has no intrinsic {} of those types that leaves memory alone", name);
  };
  const auto as_type = [&](Value* value, llvm::Type* type) {
    require(llvm::CastInst::isBitCastable(value->getType(), type));
    return ir.CreateBitCast(value, type);
  };
  require(id != intrinsic::not_intrinsic);
  const llvm::Triple triple(ir.GetInsertBlock()->getModule()->getTargetTriple());
  if ((name.starts_with("llvm.x86.") && !triple.isX86()) ||
      (name.starts_with("llvm.aarch64.") && !triple.isAArch64()))
    throw InputError("the intrinsic {} is for another architecture than the target's", name);
  std::vector<Value*> operands(args.begin(), args.end());
  if (!intrinsic::isOverloaded(id)) {
    // Versions of LLVM differ in how they divide an operand into lanes.
    const llvm::FunctionType* type = intrinsic::getType(ir.getContext(), id);
    require(operands.size() == type->getNumParams());
    for (unsigned i = 0; i < operands.size(); ++i)
      operands[i] = as_type(operands[i], type->getParamType(i));
    auto* call =
        llvm::cast<llvm::CallInst>(ir.CreateIntrinsic(type->getReturnType(), id, operands));
    require(call->doesNotAccessMemory());
    return as_type(call, result);
  }
  // The loop IR holds 16-bit floats as integers. The end of the name says which they are.
  for (Value*& operand : operands) {
    llvm::Type* type = operand->getType();
    if (!name.ends_with("f16") || !type->isIntOrIntVectorTy(16)) continue;
    llvm::Type* half = name.ends_with("bf16") ? ir.getBFloatTy() : ir.getHalfTy();
    operand = ir.CreateBitCast(operand, type->getWithNewType(half));
  }
  auto* call = llvm::cast<llvm::CallInst>(ir.CreateIntrinsic(result, id, operands));
  require(call->doesNotAccessMemory());
  return call;
}

/// libm's function, or for a vector a function of the module's own that calls it on each lane. Only
/// rare arguments come here, so the code stays out of the loops and leaves them their registers.
llvm::Function* library_function(llvm::Module& module, const std::string& name, llvm::Type* type,
                                 size_t arity) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  std::string symbol = type->getScalarType()->isFloatTy() ? name + 'f' : name;
  if (vector != nullptr) symbol += fmt::format(".{}", vector->getNumElements());
  if (llvm::Function* known = module.getFunction(symbol)) return known;
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(type, std::vector(arity, type), false),
      vector != nullptr ? llvm::Function::PrivateLinkage : llvm::Function::ExternalLinkage, symbol,
      module);
  function->addFnAttr(llvm::Attribute::Cold);
  function->setDoesNotThrow();
  if (vector == nullptr) return function;

  Builder ir(llvm::BasicBlock::Create(module.getContext(), "entry", function));
  llvm::Function* scalar = library_function(module, name, type->getScalarType(), arity);
  Value* result = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    std::vector<Value*> operands;
    for (Value& arg : function->args()) operands.push_back(ir.CreateExtractElement(&arg, lane));
    result = ir.CreateInsertElement(result, ir.CreateCall(scalar, operands), lane);
  }
  ir.CreateRet(result);
  return function;
}

Value* call_library(Builder& ir, const std::string& name, std::span<Value* const> args) {
  return ir.CreateCall(
      library_function(*ir.GetInsertBlock()->getModule(), name, args[0]->getType(), args.size()),
      {args.data(), args.size()});
}

/// Lowering uses it only on AVX-512's whole vectors.
Value* emit_scale(Builder& ir, Value* value, Value* exponent) {
  constexpr int current_rounding = 4;
  const bool is_single = value->getType()->getScalarType()->isFloatTy();
  Value* all_lanes = is_single ? ir.getInt16(0xffff) : ir.getInt8(0xff);
  return ir.CreateIntrinsic(is_single ? intrinsic::x86_avx512_mask_scalef_ps_512
                                      : intrinsic::x86_avx512_mask_scalef_pd_512,
                            {}, {value, exponent, value, all_lanes, ir.getInt32(current_rounding)});
}

Value* emit_float(Builder& ir, Op op, std::span<Value* const> args) {
  Value* a = args.front();
  Value* b = args.back();
  switch (op) {
    case Op::add:
      return ir.CreateFAdd(a, b);
    case Op::sub:
      return ir.CreateFSub(a, b);
    case Op::mul:
      return ir.CreateFMul(a, b);
    case Op::div:
      return ir.CreateFDiv(a, b);
    case Op::trunc_mod:
      return call_library(ir, "fmod", args);
    case Op::shift_left:
      return emit_scale(ir, a, b);
    case Op::equal:
      return ir.CreateFCmpOEQ(a, b);
    case Op::not_equal:
      return ir.CreateFCmpUNE(a, b);
    case Op::less:
      return ir.CreateFCmpOLT(a, b);
    case Op::less_equal:
      return ir.CreateFCmpOLE(a, b);
    case Op::neg:
      return ir.CreateFNeg(a);
    case Op::abs:
      return ir.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::floor:
      return ir.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::ceil:
      return ir.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::round:
      return ir.CreateUnaryIntrinsic(intrinsic::nearbyint, a);
    case Op::sqrt:
      return ir.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::fma:
      return ir.CreateIntrinsic(intrinsic::fmuladd, {a->getType()}, {a, args[1], b});
    default:
      HONE_CHECK(op >= Op::sin && op <= Op::tan);
      return call_library(ir, std::string(to_string(op)), args);
  }
}

Value* emit_division(Builder& ir, const Expr& expr, Value* a, Value* b) {
  const bool wants_quotient = expr->op == Op::div || expr->op == Op::trunc_div;
  const bool rounds_down = expr->op == Op::div || expr->op == Op::mod;
  const auto constant = [&](int64_t value) {
    return llvm::ConstantInt::getSigned(a->getType(), value);
  };
  const int64_t known =
      (expr[1]->op == Op::broadcast ? expr[1][0] : expr[1]).as_integer().value_or(0);
  if (rounds_down && is_signed(expr->dtype) && known > 0 &&
      std::has_single_bit(static_cast<uint64_t>(known))) {
    return wants_quotient ? ir.CreateAShr(a, std::countr_zero(static_cast<uint64_t>(known)))
                          : ir.CreateAnd(a, known - 1);
  }
  // Dividing by zero traps, as does the lowest value by -1, so both divide by 1 and are mended
  // after.
  Value* is_zero = ir.CreateICmpEQ(b, constant(0));
  if (!is_signed(expr->dtype)) {
    Value* divisor = ir.CreateSelect(is_zero, constant(1), b);
    return wants_quotient ? ir.CreateSelect(is_zero, constant(0), ir.CreateUDiv(a, divisor))
                          : ir.CreateURem(a, divisor);
  }
  Value* is_special = ir.CreateOr(is_zero, ir.CreateICmpEQ(b, constant(-1)));
  Value* divisor = ir.CreateSelect(is_special, constant(1), b);
  Value* quotient = ir.CreateSDiv(a, divisor);
  Value* rest = ir.CreateSub(a, ir.CreateMul(quotient, divisor));
  if (rounds_down) {
    Value* opposed = ir.CreateICmpSLT(ir.CreateXor(rest, divisor), constant(0));
    Value* overshot = ir.CreateAnd(opposed, ir.CreateICmpNE(rest, constant(0)));
    quotient = ir.CreateSub(quotient, ir.CreateZExt(overshot, a->getType()));
    rest = ir.CreateSelect(overshot, ir.CreateAdd(rest, divisor), rest);
  }
  return wants_quotient ? ir.CreateSelect(is_special, ir.CreateMul(a, b), quotient) : rest;
}

Value* emit_integer(Builder& ir, const Expr& expr, Value* a, Value* b) {
  const bool has_sign = is_signed(expr[0]->dtype);
  const auto shift = [&] { return ir.CreateAnd(b, a->getType()->getScalarSizeInBits() - 1); };
  switch (expr->op) {
    case Op::add:
      return ir.CreateAdd(a, b);
    case Op::sub:
      return ir.CreateSub(a, b);
    case Op::mul:
      return ir.CreateMul(a, b);
    case Op::div:
    case Op::mod:
    case Op::trunc_div:
    case Op::trunc_mod:
      return emit_division(ir, expr, a, b);
    case Op::min:
      return ir.CreateBinaryIntrinsic(has_sign ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::max:
      return ir.CreateBinaryIntrinsic(has_sign ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::bit_and:
      return ir.CreateAnd(a, b);
    case Op::bit_or:
      return ir.CreateOr(a, b);
    case Op::bit_xor:
      return ir.CreateXor(a, b);
    case Op::shift_left:
      return ir.CreateShl(a, shift());
    case Op::shift_right:
      return has_sign ? ir.CreateAShr(a, shift()) : ir.CreateLShr(a, shift());
    case Op::equal:
      return ir.CreateICmpEQ(a, b);
    case Op::not_equal:
      return ir.CreateICmpNE(a, b);
    case Op::less:
      return has_sign ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
    case Op::less_equal:
      return has_sign ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
    case Op::neg:
      return ir.CreateNeg(a);
    case Op::abs:
      return has_sign ? ir.CreateBinaryIntrinsic(intrinsic::abs, a, ir.getFalse()) : a;
    case Op::bit_not:
      return ir.CreateNot(a);
    case Op::popcount:
      return ir.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    default:
      HONE_UNREACHABLE();
  }
}

Value* emit_shuffle(Builder& ir, const Expr& expr, Value* a, Value* b) {
  std::vector<int> pattern;
  for (size_t i = 2; i < expr->args.size(); ++i)
    pattern.push_back(static_cast<int>(expr[i]->integer));
  Value* shuffled = ir.CreateShuffleVector(a, b, pattern);
  return expr->lanes == 1 ? ir.CreateExtractElement(shuffled, uint64_t{0}) : shuffled;
}

}  // namespace

llvm::Type* llvm_type(llvm::LLVMContext& context, DType dtype, int lanes) {
  if (lanes > 1) return llvm::FixedVectorType::get(llvm_type(context, dtype), lanes);
  switch (dtype) {
    case DType::boolean:
      return llvm::Type::getInt1Ty(context);
    case DType::f16:
      return llvm::Type::getHalfTy(context);
    case DType::f32:
      return llvm::Type::getFloatTy(context);
    case DType::f64:
      return llvm::Type::getDoubleTy(context);
    default:
      HONE_CHECK(is_integer(dtype));
      return llvm::Type::getIntNTy(context, 8 * byte_size(dtype));
  }
}

Value* emit_operation(Builder& ir, const Expr& expr, std::span<Value* const> args) {
  llvm::Type* type = llvm_type(ir.getContext(), expr->dtype, expr->lanes);
  switch (expr->op) {
    case Op::constant:
      if (is_float(expr->dtype)) return llvm::ConstantFP::get(type, expr->real);
      return llvm::ConstantInt::get(type, expr->integer, is_signed(expr->dtype));
    case Op::cast:
      return emit_cast(ir, expr[0]->dtype, expr->dtype, args[0], type);
    case Op::bitcast:
      return ir.CreateBitCast(args[0], type);
    case Op::select:
      return ir.CreateSelect(args[0], args[1], args[2]);
    case Op::intrinsic:
      return emit_intrinsic(ir, expr->name, type, args);
    case Op::broadcast:
      return ir.CreateVectorSplat(expr->lanes, args[0]);
    case Op::lane_index:
      return ir.CreateStepVector(type);
    case Op::shuffle:
      return emit_shuffle(ir, expr, args[0], args[1]);
    default:
      return is_float(expr[0]->dtype) ? emit_float(ir, expr->op, args)
                                      : emit_integer(ir, expr, args.front(), args.back());
  }
}

}  // namespace hone
