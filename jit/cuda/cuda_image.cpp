#include "jit/cuda/cuda_image.h"

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Two for each level, and more levels than a trace can have. Running a program recurses on them.
constexpr std::size_t kMostOpenParts = 256;

}  // namespace

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

CudaImage open_cuda_image(ByteView sealed) {
  auto image = unseal_record<CudaImage>(sealed);
  std::vector<std::size_t> ends{image.program.size()};  // Of the parts around an instruction.
  for (std::size_t at = 0; at < image.program.size(); ++at) {
    while (ends.back() == at) ends.pop_back();
    if (const auto* const launch = std::get_if<CudaImage::Launch>(&image.program[at])) {
      if (launch->kernel >= image.kernels.size() ||
          launch->operands.size() != image.kernels[launch->kernel].parameter_sizes.size()) {
        fail(ErrorCode::corrupt_data, "a launch does not fit the image's kernels");
      }
      continue;
    }
    const auto& control = std::get<Control<CudaImage::Operand>>(image.program[at]);
    if (at + control.nested() >= ends.back() || ends.size() > kMostOpenParts) {
      fail(ErrorCode::corrupt_data, "a loop or branch does not nest in the image's program");
    }
    ends.insert(ends.end(), {at + 1 + control.nested(), at + 1 + control.body});
  }
  return image;
}

}  // namespace jitkeep
