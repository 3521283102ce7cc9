// Presents the accelerator to Hone, through the table in hone/plugin.h.
#include <hone/plugin.h>

#include <exception>
#include <sstream>

#include "simulator.h"
#include "tiling.h"

namespace npu {
namespace {

/// No exception may leave a plug-in.
template <typename Work>
const char* message_from(const Work& work) try {
  work();
  return nullptr;
} catch (const std::exception& error) {
  thread_local std::string message;
  message = error.what();
  return message.c_str();
}

/// The sizes that cut `extent` into so many parts of nearly one size, from 1 up.
std::vector<int64_t> even_sizes(int64_t extent) {
  std::vector<int64_t> sizes;
  for (int64_t parts = extent; parts > 0; --parts) {
    const int64_t size = (extent + parts - 1) / parts;
    if (sizes.empty() || sizes.back() != size) sizes.push_back(size);
  }
  return sizes;
}

Tiling tiling_of(const int64_t* setting) {
  const auto next = [&] { return static_cast<int32_t>(*setting++); };
  return {next(), next(), next(), next(), next(), next()};
}

int offer(const hone_plugin_kernel* kernel, hone_choices* choices) {
  const std::optional<Convolution> convolution = match_convolution(*kernel);
  if (!convolution || !fits(*convolution, {})) return 0;
  const auto add = [&](const char* name, const std::vector<int64_t>& options) {
    choices->add(choices, name, options.size(), options.data());
  };
  add("rows", even_sizes(convolution->rows.outputs));
  add("columns", even_sizes(convolution->columns.outputs));
  add("out_blocks", even_sizes(blocks_of(convolution->out_channels)));
  add("in_blocks", even_sizes(blocks_of(convolution->in_channels)));
  add("load_slots", {1, 2, 3});
  add("sum_slots", {1, 2});
  return 1;
}

double estimate(const hone_plugin_kernel* kernel, const int64_t* setting) {
  const Convolution convolution = match_convolution(*kernel).value();
  const Tiling tiling = tiling_of(setting);
  return fits(convolution, tiling) ? estimate_cycles(convolution, tiling) / cycles_per_second : -1;
}

/// Names the buffers in the order of `Buffer`, and has Hone compute those that the kernel lacks.
void ask_for_buffers(const Convolution& convolution, hone_artefact* artefact) {
  const auto add = [&](const std::string& name) { artefact->add_buffer(artefact, name.c_str()); };
  const auto define = [&](const std::string& name, const auto&... text) {
    std::ostringstream stage;
    ((stage << name) << ... << text);
    artefact->add_stage(artefact, stage.str().c_str());
    add(name);
  };
  const int32_t in = convolution.in_channels;
  const int32_t out = convolution.out_channels;
  if (convolution.has_channels_first) {
    define("npu_input", "[n < ", convolution.batch, ", y < ", convolution.rows.inputs, ", x < ",
           convolution.columns.inputs, ", c < ", in, "] = ", convolution.input.name,
           "[n, c, y, x]");
  } else {
    add(convolution.input.name);
  }
  define("npu_weights", "[p < ", blocks_of(out), ", q < ", blocks_of(in), ", y < ",
         convolution.rows.taps, ", x < ", convolution.columns.taps, ", i < 16, o < 16] = select(",
         "p * 16 + o < ", out, " & q * 16 + i < ", in, ", ", convolution.weights,
         "[p * 16 + o, q * 16 + i, y, x], i8(0))");
  add(convolution.output.name);
  for (const Operand& residual : convolution.residuals) add(residual.name);
  for (size_t i = 0; i < convolution.parameters.size(); ++i)
    define("npu_parameter" + std::to_string(i), "[channel < ", out,
           "] = ", convolution.parameters[i]);
}

std::string listing_of(const Program& program) {
  const Timeline timeline = play_queues(program);
  std::string text = "# " + std::to_string(timeline.cycles) +
                     " cycles; the product unit is busy for " +
                     std::to_string(timeline.product_cycles) + "\n";
  for (const Instruction& instruction : program) text += to_text(instruction) + "\n";
  return text;
}

const char* compile(const hone_plugin_kernel* kernel, const int64_t* setting,
                    hone_artefact* artefact) {
  return message_from([&] {
    const Convolution convolution = match_convolution(*kernel).value();
    ask_for_buffers(convolution, artefact);
    const Program program = generate(convolution, tiling_of(setting));
    const std::string code = encode(program);
    artefact->set_code(artefact, code.data(), code.size());
    artefact->set_listing(artefact, listing_of(program).c_str());
  });
}

const char* run(const void* code, size_t size, const hone_buffer* buffers, size_t buffer_count,
                double* seconds) {
  return message_from([&] {
    const Program program = decode({static_cast<const char*>(code), size});
    const Timeline timeline = simulate(program, {buffers, buffer_count});
    *seconds = static_cast<double>(timeline.cycles) / cycles_per_second;
  });
}

const char* describe(const char** model) {
  *model = "simulated 16x16 int8, revision 1";
  return nullptr;
}

}  // namespace
}  // namespace npu

const hone_plugin* hone_plugin_entry() {
  static const hone_plugin table{.version = HONE_PLUGIN_VERSION,
                                 .name = "npu",
                                 .has_driver = 0,
                                 .describe = npu::describe,
                                 .offer = npu::offer,
                                 .estimate = npu::estimate,
                                 .compile = npu::compile,
                                 .run = npu::run};
  return &table;
}
