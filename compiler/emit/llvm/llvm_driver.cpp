#include "compiler/emit/llvm/llvm_driver.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <map>
#include <memory>
#include <mutex>

#include "compiler/emit/llvm/contain_crash.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// A triple, as this LLVM's functions take it.
auto triple_argument(const llvm::Triple& triple) {
#if LLVM_VERSION_MAJOR >= 21
  return triple;
#else
  return triple.str();
#endif
}

std::unique_ptr<llvm::TargetMachine> make_machine(const LlvmTarget& target) {
  const auto& [name, cpu, features] = target;
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();  // For `Assembly`.
  });
  const auto triple = triple_argument(llvm::Triple(llvm::Triple::normalize(name)));
  std::string problem;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (backend == nullptr) throw InputError("cannot generate code for `{}`: {}", name, problem);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, {}, llvm::Reloc::PIC_, std::nullopt, llvm::CodeGenOptLevel::Default));
}

/// Left to itself, LLVM would print an error and exit.
class ErrorsAreFatal : public llvm::DiagnosticHandler {
 public:
  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (info.getSeverity() != llvm::DS_Error) return false;
    std::string message;
    llvm::raw_string_ostream stream(message);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    llvm::report_fatal_error(llvm::StringRef(message));
  }
};

}  // namespace

std::string with_llvm_module(const LlvmTarget& target, const std::string& name,
                             const ModuleWork& work) {
  // Making a machine costs as much as compiling a small kernel, and threads may not share one.
  thread_local std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& kept =
      machines[target.triple + target.cpu + target.features];
  std::string result;
  contain_crash([&] {
    // It is kept again only after a success, since a crash may have damaged it.
    std::unique_ptr<llvm::TargetMachine> machine = kept ? std::move(kept) : make_machine(target);
    llvm::LLVMContext context;
    context.setDiagnosticHandler(std::make_unique<ErrorsAreFatal>());
    llvm::Module module(name, context);
    module.setTargetTriple(triple_argument(machine->getTargetTriple()));
    module.setDataLayout(machine->createDataLayout());
    result = work(module, *machine);
    kept = std::move(machine);
  });
  return result;
}

std::string run_llvm(llvm::Module& module, llvm::TargetMachine& machine,
                     std::unique_ptr<llvm::legacy::PassManager> passes, NativeFormat format) {
  // The loop IR is already unrolled and vectorised, so these few passes leave little to gain.
  passes->add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes->add(llvm::createPromoteMemoryToRegisterPass());
  passes->add(llvm::createEarlyCSEPass());
  passes->add(llvm::createLICMPass());
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  const auto type = format == NativeFormat::object ? llvm::CodeGenFileType::ObjectFile
                                                   : llvm::CodeGenFileType::AssemblyFile;
  if (format != NativeFormat::llvm)
    HONE_CHECK(!machine.addPassesToEmitFile(*passes, stream, nullptr, type));
  passes->run(module);
  passes.reset();  // An assembly printer writes to the stream as it goes away.
  if (format == NativeFormat::llvm) module.print(stream, nullptr);
  return std::string(output);
}

}  // namespace hone
