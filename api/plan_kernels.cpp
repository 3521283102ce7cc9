#include "api/compile.h"
#include "compiler/module/parallel.h"

namespace hone {

std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions&) {
  std::vector<KernelPlan> plans(model.kernels.size());
  for_each_in_parallel(plans.size(), [&](size_t i) {
    const ModelKernel& kernel = model.kernels[i];
    const SpaceOptions options = space_options(model, kernel, {});
    plans[i] = {kernel.name,
                kernel.tunable,
                ScheduleOrigin::analytic,
                "it has not been tuned",
                {{default_schedule(kernel.kernel, model.target, options)}}};
  });
  return plans;
}

}  // namespace hone
