#include "compiler/emit/library/archive.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/SourceMgr.h>

#include <deque>

#include "compiler/emit/library/driver_text.h"
#include "compiler/emit/llvm/llvm_driver.h"
#include "runtime/base/error.h"

namespace hone::library {
namespace {

void define_weights(const std::vector<Tensor>& weights, llvm::Module& module) {
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::span<const char> bytes = weights[i].elements<const char>();
    llvm::Constant* data = llvm::ConstantDataArray::getString(
        module.getContext(), {bytes.data(), bytes.size()}, /*AddNull=*/false);
    module.insertGlobalVariable(new llvm::GlobalVariable(data->getType(), true,
                                                         llvm::GlobalValue::PrivateLinkage, data,
                                                         fmt::format("weight.{}", i)));
    std::prev(module.global_end())->setAlignment(llvm::Align(buffer_alignment));
  }
}

std::string driver_object(const Driver& driver, const Target& target, const std::string& name) {
  const std::string text = driver_text(driver, target, name);
  return with_llvm_module(
      {target.triple}, name, [&](llvm::Module& module, llvm::TargetMachine& machine) {
        define_weights(driver.weights, module);
        llvm::SMDiagnostic problem;
        if (llvm::parseAssemblyInto({text, name}, &module, nullptr, problem))
          llvm::report_fatal_error(problem.getMessage() + " in " + problem.getLineContents());
        HONE_CHECK(!llvm::verifyModule(module, &llvm::errs()));
        return run_llvm(module, machine, std::make_unique<llvm::legacy::PassManager>(),
                        NativeFormat::object);
      });
}

}  // namespace

std::string emit_archive(const Driver& driver, const Target& target, const std::string& name,
                         const std::vector<std::string>& kernels) {
  std::deque<std::string> names;
  std::vector<llvm::NewArchiveMember> members;
  const auto add = [&](const std::string& object) {
    names.push_back(fmt::format("{}_{}.o", name, members.size()));
    members.emplace_back(llvm::MemoryBufferRef(object, names.back()));
  };
  const std::string object = driver_object(driver, target, name);
  add(object);
  for (const std::string& kernel : kernels) add(kernel);
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                            /*Thin=*/false);
  if (!archive) throw Error("cannot make the archive: {}", llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace hone::library
