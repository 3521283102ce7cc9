#include "compiler/emit/library/driver_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "runtime/devices/cpu/kernel_abi.h"

namespace hone::library {
namespace {

static_assert(sizeof(KernelContext) == 5 * sizeof(void*));

/// `%context` is a `KernelContext`, then the caller's options, the threads' scratch and its stride.
/// `%job` is a context, a `TaskFunction`, and the status of the last task that failed.
constexpr std::string_view support = R"(
%options = type { ptr, ptr, ptr, i32 }
%context = type { ptr, ptr, ptr, ptr, ptr, %options, ptr, i64 }
%job = type { ptr, ptr, i32 }
@no_options = private constant %options zeroinitializer

declare ptr @malloc(i64)
declare void @free(ptr)
declare i64 @syscall(i64, ...)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @run.task(ptr %job, i64 %index, i32 %thread) {
  %fields = load { ptr, ptr }, ptr %job
  %context = extractvalue { ptr, ptr } %fields, 0
  %task = extractvalue { ptr, ptr } %fields, 1
  %place = getelementptr %context, ptr %context, i32 0, i32 6
  %scratches = load { ptr, i64 }, ptr %place
  %first = extractvalue { ptr, i64 } %scratches, 0
  %stride = extractvalue { ptr, i64 } %scratches, 1
  %number = zext i32 %thread to i64
  %offset = mul i64 %number, %stride
  %scratch = getelementptr i8, ptr %first, i64 %offset
  %status = call i32 %task(ptr %context, i64 %index, ptr %scratch)
  %is_ok = icmp eq i32 %status, 0
  br i1 %is_ok, label %done, label %failed
failed:
  %slot = getelementptr %job, ptr %job, i32 0, i32 2
  store atomic i32 %status, ptr %slot monotonic, align 4
  br label %done
done:
  ret void
}

define internal i32 @run.tasks(ptr %context, ptr %task, i64 %count) {
start:
  %job = alloca %job
  %with_context = insertvalue %job zeroinitializer, ptr %context, 0
  %fields = insertvalue %job %with_context, ptr %task, 1
  store %job %fields, ptr %job
  %place = getelementptr %context, ptr %context, i32 0, i32 5
  %options = load %options, ptr %place
  %parallel_for = extractvalue %options %options, 1
  %has_pool = icmp ne ptr %parallel_for, null
  %has_several = icmp sgt i64 %count, 1
  %is_parallel = and i1 %has_pool, %has_several
  br i1 %is_parallel, label %parallel, label %test
parallel:
  %pool = extractvalue %options %options, 2
  call void %parallel_for(ptr %pool, ptr @run.task, ptr %job, i64 %count)
  br label %done
test:
  %index = phi i64 [ 0, %start ], [ %next, %serial ]
  %is_left = icmp slt i64 %index, %count
  br i1 %is_left, label %serial, label %done
serial:
  call void @run.task(ptr %job, i64 %index, i32 0)
  %next = add i64 %index, 1
  br label %test
done:
  %slot = getelementptr %job, ptr %job, i32 0, i32 2
  %status = load i32, ptr %slot
  ret i32 %status
}

define internal i64 @size.trunc_div(i64 %a, i64 %b) {
  %is_zero = icmp eq i64 %b, 0
  %divisor = select i1 %is_zero, i64 1, i64 %b
  %quotient = sdiv i64 %a, %divisor
  %result = select i1 %is_zero, i64 0, i64 %quotient
  ret i64 %result
}

define internal i64 @size.div(i64 %a, i64 %b) {
  %rest = call i64 @size.mod(i64 %a, i64 %b)
  %even = sub i64 %a, %rest
  %result = call i64 @size.trunc_div(i64 %even, i64 %b)
  ret i64 %result
}

define internal i64 @size.mod(i64 %a, i64 %b) {
  %is_zero = icmp eq i64 %b, 0
  %divisor = select i1 %is_zero, i64 1, i64 %b
  %signed = srem i64 %a, %divisor
  %shifted = add i64 %signed, %divisor
  %result = srem i64 %shifted, %divisor
  ret i64 %result
}
)";

/// Finds the arena, and fills in the context. `%arena` is aligned, and `%owned` is to be freed.
constexpr std::string_view prologue = R"(
  %is_given = icmp ne ptr %given, null
  %chosen = select i1 %is_given, ptr %given, ptr @no_options
  %options = load %options, ptr %chosen
  %theirs = extractvalue %options %options, 0
  %pool = extractvalue %options %options, 1
  %stated = extractvalue %options %options, 3
  %has_pool = icmp ne ptr %pool, null
  %counted = select i1 %has_pool, i32 %stated, i32 1
  %threads = sext i32 %counted to i64
  %has_threads = icmp sgt i64 %threads, 0
  br i1 %has_threads, label %find_arena, label %no_threads
no_threads:
  ret i32 {bad_size}
find_arena:
  %has_arena = icmp ne ptr %theirs, null
  br i1 %has_arena, label %align, label %allocate
allocate:
  %scratch_bytes = mul i64 %threads, {thread_bytes}
  %bytes = add i64 %scratch_bytes, {common_bytes}
  %made = call ptr @malloc(i64 %bytes)
  %is_made = icmp ne ptr %made, null
  br i1 %is_made, label %align, label %no_memory
no_memory:
  ret i32 {out_of_memory}
finish:
  %status = load i32, ptr %outcome
  call void @free(ptr %owned)
  ret i32 %status
align:
  %owned = phi ptr [ null, %find_arena ], [ %made, %allocate ]
  %memory = phi ptr [ %theirs, %find_arena ], [ %made, %allocate ]
  %number = ptrtoint ptr %memory to i64
  %negated = sub i64 0, %number
  %padding = and i64 %negated, {alignment_mask}
  %arena = getelementptr i8, ptr %memory, i64 %padding
  %state = getelementptr i8, ptr %arena, i64 {tensor_bytes}
  %scratches = getelementptr i8, ptr %state, i64 {state_bytes}
  %c0 = insertvalue %context zeroinitializer, ptr %buffers, 0
  %c1 = insertvalue %context %c0, ptr %sizes, 1
  %c2 = insertvalue %context %c1, ptr @run.tasks, 3
  %c3 = insertvalue %context %c2, %options %options, 5
  %c4 = insertvalue %context %c3, ptr %scratches, 6
  %c5 = insertvalue %context %c4, i64 {thread_bytes}, 7
  store %context %c5, ptr %context
  %common = getelementptr %context, ptr %context, i32 0, i32 2
)";

/// Linux lets a process use AMX's tiles only once it has asked: arch_prctl(ARCH_REQ_XCOMP_PERM,
/// 18).
constexpr std::string_view ask_for_tiles =
    "  call i64 (i64, ...) @syscall(i64 158, i64 4131, i64 18)\n";

class Writer {
 public:
  Writer(const Driver& driver, const Target& target) : driver_(driver), target_(target) {}

  std::string function(const std::string& name) && {
    std::string parameters = "ptr %given";
    for (size_t i = 0; i < driver_.bounds.size(); ++i)
      parameters += fmt::format(", i64 %size{}", i);
    for (size_t i = 0; i < driver_.inputs.size() + driver_.outputs.size(); ++i)
      parameters += fmt::format(", ptr %tensor{}", i);
    for (const Step& step : driver_.steps) std::visit(*this, step);
    leave_with(std::to_string(static_cast<int>(Status::ok)));
    const std::string body = std::exchange(text_, std::string(support));
    for (const std::string& symbol : symbols_) line("declare i32 @{}(ptr)", symbol);
    line("define i32 @{}_run({}) {{", name, parameters);
    write_start();
    return text_ + body + "}\n";
  }

  void operator()(const Check& check) {
    go_on_if(value("icmp ne i64 {}, 0", size(check.condition)),
             std::to_string(static_cast<int>(Status::bad_size)));
  }

  void operator()(const Assign& assign) {
    line("store i64 {}, ptr %variable{}", size(assign.value), assign.variable);
  }

  void operator()(const Label& label) { line("br label %label{0}\nlabel{0}:", label.number); }

  void operator()(const Jump& jump) {
    std::string goes_on = "false";
    if (const auto* id = std::get_if<vm::SizeId>(&jump.unless))
      goes_on = value("icmp ne i64 {}, 0", size(*id));
    if (const auto* flag = std::get_if<Address>(&jump.unless))
      goes_on = value("icmp ne i8 {}, 0", value("load i8, ptr {}", pointer(*flag)));
    line("br i1 {0}, label %next{1}, label %label{2}\nnext{1}:", goes_on, count_++, jump.label);
  }

  void operator()(const Copy& copy) {
    const std::array operands{pointer(copy.to), pointer(copy.from), size(copy.bytes)};
    line("call void @llvm.memmove.p0.p0.i64(ptr {}, ptr {}, i64 {}, i1 false)", operands[0],
         operands[1], operands[2]);
  }

  void operator()(const Launch& launch) {
    symbols_.insert(launch.symbol);
    longest_list_ = std::max({longest_list_, launch.buffers.size(), launch.sizes.size()});
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const std::string address = pointer(launch.buffers[i]);
      line("store ptr {}, ptr {}", address, value("getelementptr ptr, ptr %buffers, i64 {}", i));
    }
    for (size_t i = 0; i < launch.sizes.size(); ++i) {
      const std::string extent = size(launch.sizes[i]);
      line("store i64 {}, ptr {}", extent, value("getelementptr i64, ptr %sizes, i64 {}", i));
    }
    line("store ptr {}, ptr %common", pointer(launch.scratch));
    const std::string status = value("call i32 @{}(ptr %context)", launch.symbol);
    go_on_if(value("icmp eq i32 {}, 0", status), status);
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    text_ += "  " + fmt::format(format, args...) + "\n";
  }

  template <typename... Args>
  std::string value(fmt::format_string<const Args&...> format, const Args&... args) {
    std::string name = fmt::format("%v{}", count_++);
    line("{} = {}", name, fmt::format(format, args...));
    return name;
  }

  void write_start() {
    line("%context = alloca %context\n  %outcome = alloca i32");
    line("%buffers = alloca [{0} x ptr]\n  %sizes = alloca [{0} x i64]", longest_list_);
    for (size_t i = 0; i < driver_.sizes.variables.size(); ++i) {
      line("%variable{} = alloca i64", i);
      if (i < driver_.bounds.size()) line("store i64 %size{0}, ptr %variable{0}", i);
    }
    text_ += fmt::format(prologue, fmt::arg("bad_size", static_cast<int>(Status::bad_size)),
                         fmt::arg("out_of_memory", static_cast<int>(Status::out_of_memory)),
                         fmt::arg("thread_bytes", driver_.thread_bytes),
                         fmt::arg("common_bytes", driver_.common_bytes()),
                         fmt::arg("alignment_mask", buffer_alignment - 1),
                         fmt::arg("tensor_bytes", driver_.tensor_bytes),
                         fmt::arg("state_bytes", driver_.state_bytes));
    if (target_.has("amx-tile")) text_ += ask_for_tiles;
  }

  void leave_with(const std::string& status) {
    line("store i32 {}, ptr %outcome\n  br label %finish", status);
  }

  void go_on_if(const std::string& condition, const std::string& status) {
    const int64_t number = count_++;
    line("br i1 {0}, label %next{1}, label %stop{1}\nstop{1}:", condition, number);
    leave_with(status);
    line("next{}:", number);
  }

  std::string size(vm::SizeId id) {
    using enum vm::SizeOp;
    const auto& [op, first, second] = driver_.sizes.nodes[id];
    if (op == constant) return std::to_string(first);
    if (op == variable) return value("load i64, ptr %variable{}", first);
    const std::string a = size(static_cast<vm::SizeId>(first));
    const std::string b = size(static_cast<vm::SizeId>(second));
    static const std::map<vm::SizeOp, std::string> names{{add, "add"},  {sub, "sub"},
                                                         {mul, "mul"},  {div, "div"},
                                                         {mod, "mod"},  {trunc_div, "trunc_div"},
                                                         {min, "slt"},  {max, "sgt"},
                                                         {equal, "eq"}, {less, "slt"}};
    if (op <= mul) return value("{} i64 {}, {}", names.at(op), a, b);
    if (op <= trunc_div) return value("call i64 @size.{}(i64 {}, i64 {})", names.at(op), a, b);
    const std::string holds = value("icmp {} i64 {}, {}", names.at(op), a, b);
    return op <= max ? value("select i1 {}, i64 {}, i64 {}", holds, a, b)
                     : value("zext i1 {} to i64", holds);
  }

  std::string start_of(const Address& address) {
    using enum Address::Base;
    const auto number = static_cast<size_t>(address.number);
    if (address.base == weight) return fmt::format("@weight.{}", number);
    if (address.base != argument)
      return value("getelementptr i8, ptr {}, i64 {}", address.base == arena ? "%arena" : "%state",
                   number);
    const std::optional<size_t> usual =
        number < driver_.inputs.size() ? driver_.inputs[number].default_weight : std::nullopt;
    if (!usual) return fmt::format("%tensor{}", number);
    return value("select i1 {}, ptr @weight.{}, ptr %tensor{}",
                 value("icmp eq ptr %tensor{}, null", number), *usual, number);
  }

  std::string pointer(const Address& address) {
    const std::string start = start_of(address);
    return address.offset ? value("getelementptr i8, ptr {}, i64 {}", start, size(*address.offset))
                          : start;
  }

  const Driver& driver_;
  const Target& target_;
  std::string text_;
  int64_t count_ = 0;  ///< Of the values and blocks that have been named.
  size_t longest_list_ = 0;
  std::set<std::string> symbols_;
};

}  // namespace

std::string driver_text(const Driver& driver, const Target& target, const std::string& name) {
  return Writer(driver, target).function(name);
}

}  // namespace hone::library
