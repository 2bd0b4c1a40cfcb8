// Launching and pinning a kernel from source.

#include <algorithm>
#include <bit>

#include "runtime/arrays/array_data.h"
#include "runtime/cuda/driver/submission.h"
#include "runtime/cuda/source/launch_check.h"
#include "runtime/cuda/source/program_state.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::cuda {
namespace {

using detail::KernelArgument;

const std::string& lowered(const CudaImage& image, const std::string& expression,
                           const std::string& otherwise) {
  const auto known =
      std::ranges::find(image.lowered_names, expression, &CudaImage::LoweredName::expression);
  return known != image.lowered_names.end() ? known->symbol : otherwise;
}

std::size_t position_of(const std::string& name, const CudaImage& image) {
  const std::vector<CudaImage::Kernel>& kernels = image.kernels;
  auto found = std::ranges::find(kernels, lowered(image, name, name), &CudaImage::Kernel::symbol);
  if (found != kernels.end()) return found - kernels.begin();

  const auto matches = std::ranges::count(kernels, name, &CudaImage::Kernel::name);
  if (matches == 1)
    return std::ranges::find(kernels, name, &CudaImage::Kernel::name) - kernels.begin();
  if (matches > 1) {
    fail(ErrorCode::invalid_argument, "it is overloaded; choose one, as in (void (*)(float*)){}",
         printable(name));
  }
  std::vector<std::string_view> names;
  names.reserve(kernels.size());
  for (const CudaImage::Kernel& kernel : kernels) names.push_back(kernel.name);
  fail(ErrorCode::invalid_argument, "the source has no such __global__ function{}",
       names.empty() ? "; a template needs its arguments, as in scale<float>"
                     : "; the nearest is " + printable(nearest(name, names)));
}

const Array& array_of(const KernelArgument& argument) {
  return *static_cast<const Array*>(argument.value);
}

std::optional<int> device_of(std::span<const KernelArgument> arguments, std::string_view kernel) {
  std::optional<int> device;
  for (const KernelArgument& argument : arguments) {
    if (argument.is_array) device = common_device(kernel, device, array_of(argument).device());
  }
  return device;
}

/// Names the kernel in an Error.
auto with_kernel_name(const std::string& kernel, const detail::ProgramState& program,
                      const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "{} in {}: {}", printable(kernel), printable(program.name()), error.what());
  }
}

}  // namespace

void Kernel::launch_with(const Launch& how, std::span<const KernelArgument> arguments) const {
  const gpu::EnteredContext context(device_of(arguments, name_));
  const auto binary = program_->binary_for(name_, context->architecture);
  with_kernel_name(name_, *program_, [&] {
    const std::size_t kernel = position_of(name_, binary->image());
    gpu::check_launch(arguments, binary->image().kernels[kernel], binary->parameters(kernel),
                      program_->source());
    gpu::Submission submission(*context, how.stream);
    const auto lease = program_->load(*context, binary);
    submission.hold(lease->module());

    std::vector<gpu::DeviceAddress> addresses(arguments.size());
    std::vector<void*> parameters(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].is_array) addresses[i] = submission.use(array_of(arguments[i]));
      parameters[i] = arguments[i].is_array ? &addresses[i] : const_cast<void*>(arguments[i].value);
    }
    submission.launch(lease->module()->functions[kernel], how, parameters.data());
  });
}

struct PinnedKernel::State {
  std::shared_ptr<Engine> engine;  ///< First, so that it outlives the lease.
  std::shared_ptr<const gpu::ModuleLease> lease;
  std::size_t kernel;
};

PinnedKernel Kernel::pin(Stream stream) const {
  gpu::EnteredContext context(std::nullopt);
  context.stay();
  const auto binary = program_->binary_for(name_, context->architecture);
  return with_kernel_name(name_, *program_, [&] {
    const std::size_t kernel = position_of(name_, binary->image());
    // The legacy stream is never captured, and may not be asked while another stream is.
    std::optional<gpu::Submission> submission;
    if (stream != nullptr) submission.emplace(*context, stream);
    const auto lease = program_->load(*context, binary);
    lease->module()->was_pinned = true;
    if (submission) submission->hold(lease->module());
    return PinnedKernel(std::make_shared<PinnedKernel::State>(
        PinnedKernel::State{program_->engine(), lease, kernel}));
  });
}

CUfunc_st* PinnedKernel::function() const {
  return state_->lease->module()->functions[state_->kernel];
}

CUmod_st* PinnedKernel::module() const { return state_->lease->module()->handle; }

PinnedKernel::Variable PinnedKernel::variable(const std::string& name) const {
  const gpu::EnteredContext context(state_->lease->context().identity.device);
  if (&*context != &state_->lease->context()) {
    fail(ErrorCode::invalid_argument, "{}: the pin is of a context that is not current, or is gone",
         printable(name));
  }
  gpu::DeviceAddress address = 0;
  std::size_t size = 0;
  const std::string symbol = lowered(state_->lease->binary().image(), "&" + name, name);
  if (gpu::driver().module_variable.attempt(&address, &size, module(), symbol.c_str()) !=
      gpu::Status::success) {
    fail(ErrorCode::invalid_argument,
         "the module has no variable {0}; one in a namespace needs the name expression &{0}",
         printable(name));
  }
  return {.address = std::bit_cast<void*>(address), .size = size};
}

}  // namespace jitkeep::cuda
