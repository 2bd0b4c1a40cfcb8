#include "runtime/cuda/run_traced.h"

#include <utility>
#include <vector>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/submission.h"

namespace jitkeep::gpu {

void run_traced(const Signature& signature, const detail::Call& call, DeviceTiers& devices) {
  const auto& binary = static_cast<const CudaBinary&>(signature.kernel());
  const EnteredContext context(signature.device());
  Submission submission(*context, cuda::current_stream());
  const std::shared_ptr<const Module> module = devices.obtain(*context, binary)->module;
  submission.hold(module);

  std::vector<DeviceAddress> buffers{submission.allocate(binary.image().scratch)->address()};
  for (std::size_t i = 0; i < call.results.size(); ++i) {
    const Layout& layout = signature.results()[i];
    const std::shared_ptr<const DeviceMemory> memory = submission.allocate(layout.bytes());
    buffers.push_back(memory->address());
    call.results[i] = memory->as_array(layout);
  }
  for (const detail::Argument& argument : call.arguments) {
    if (argument.kind != detail::Argument::Kind::array) continue;
    const auto& array = *static_cast<const Array*>(argument.pointer);
    buffers.push_back(submission.use(array.device() ? array : upload(array, *context)));
  }
  for (const auto& capture : signature.captures()) {
    const Array& array = capture->array();
    buffers.push_back(
        submission.use(array.device() ? array : capture->replicas().in(*context, array)));
  }

  std::vector<DeviceAddress> addresses;
  std::vector<void*> parameters;
  for (const auto& [kernel, blocks, operands] : binary.image().launches) {
    addresses.clear();
    parameters.clear();
    for (const auto& [buffer, offset] : operands) addresses.push_back(buffers.at(buffer) + offset);
    for (DeviceAddress& address : addresses) parameters.push_back(&address);
    submission.launch(module->functions[kernel],
                      {.grid = blocks, .block = CudaImage::Launch::kThreads}, parameters.data());
  }
}

}  // namespace jitkeep::gpu
