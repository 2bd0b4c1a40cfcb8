#include "runtime/cuda/run_traced.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/driver/submission.h"
#include "support/fail.h"

namespace jitkeep::gpu {
namespace {

using Operand = CudaImage::Operand;

/// Launches an image's kernels, and runs its loops and branches on the host.
class ProgramRunner {
 public:
  ProgramRunner(Submission& submission, const Module& module, std::vector<DeviceAddress> buffers,
                std::span<const std::int64_t> lengths)
      : submission_(submission),
        module_(module),
        buffers_(std::move(buffers)),
        symbols_(lengths.begin(), lengths.end()) {}

  void run(std::span<const CudaImage::Instruction> program) {
    for (std::size_t at = 0; at < program.size(); ++at) {
      if (const auto* const work = std::get_if<CudaImage::Launch>(&program[at])) {
        launch(*work);
        continue;
      }
      const auto& control = std::get<Control<Operand>>(program[at]);
      run(control, program.subspan(at + 1, control.nested()));
      at += control.nested();
    }
  }

 private:
  void run(const Control<Operand>& control, std::span<const CudaImage::Instruction> nested) {
    const auto body = nested.first(control.body);
    symbols_.push_back(0);
    const std::size_t counter = symbols_.size() - 1;
    if (control.flow == Flow::repeat) {
      for (const std::int64_t count = control.count.evaluate(symbols_); symbols_[counter] < count;
           ++symbols_[counter]) {
        run(body);
      }
    } else if (control.flow == Flow::repeat_while) {
      while (submission_.read_flag(value_of(control.flag))) run(body);
    } else {
      run(submission_.read_flag(value_of(control.flag)) ? body : nested.last(control.otherwise));
    }
    symbols_.pop_back();
  }

  void launch(const CudaImage::Launch& work) {
    values_.clear();
    parameters_.clear();
    for (const Operand& operand : work.operands) values_.push_back(value_of(operand));
    for (DeviceAddress& value : values_) parameters_.push_back(&value);
    const std::int64_t blocks =
        std::min(work.blocks.evaluate(symbols_), CudaImage::Launch::kMostBlocks);
    submission_.launch(module_.functions[work.kernel],
                       {.grid = blocks, .block = CudaImage::Launch::kThreads}, parameters_.data());
  }

  DeviceAddress value_of(const Operand& operand) const {
    return buffers_.at(operand.buffer) + operand.offset.evaluate(symbols_);
  }

  Submission& submission_;
  const Module& module_;
  std::vector<DeviceAddress> buffers_;
  std::vector<std::int64_t> symbols_;
  std::vector<DeviceAddress> values_;
  std::vector<void*> parameters_;
};

bool reads_flags(const CudaImage& image) {
  return std::ranges::any_of(image.program, [](const CudaImage::Instruction& instruction) {
    const auto* const control = std::get_if<Control<Operand>>(&instruction);
    return control != nullptr && control->flow != Flow::repeat;
  });
}

}  // namespace

std::shared_ptr<const DeviceEntry> load_traced(const Executable& executable, DeviceTiers& devices) {
  if (!executable.device()) return nullptr;
  const auto& binary = static_cast<const CudaBinary&>(*executable.kernel());
  const EnteredContext context(executable.device());
  return devices.obtain(*context, binary.key(), binary.image());
}

void run_traced(Invocation& invocation, DeviceTiers& devices) {
  const Executable& executable = invocation.executable();
  const auto& binary = static_cast<const CudaBinary&>(*executable.kernel());
  const EnteredContext context(executable.device());
  Submission submission(*context, cuda::current_stream());
  if (submission.is_captured() && reads_flags(binary.image())) {
    fail(ErrorCode::invalid_argument,
         "its while_loop or cond waits for the GPU, which a stream that is being captured cannot "
         "do; use scan, a fori_loop with fixed bounds, or where");
  }
  const std::shared_ptr<const Module> module =
      devices.obtain(*context, binary.key(), binary.image())->module;
  submission.hold(module);

  std::vector<std::int64_t> slots;
  const ByteCount scratch = binary.image().scratch.lay_out(
      invocation.lengths(), [&](std::int64_t at) { slots.push_back(at); });
  std::vector<DeviceAddress> buffers{0, submission.allocate(scratch)->address()};
  const auto allocate = [&](const Layout& layout) {
    return submission.allocate(layout.bytes())->as_array(layout);
  };
  for (const Array& result : invocation.make_results(allocate))
    buffers.push_back(submission.use(result));
  for (const detail::Argument& argument : invocation.call().arguments) {
    if (argument.kind != detail::Argument::Kind::array) continue;
    const auto& array = *static_cast<const Array*>(argument.pointer);
    buffers.push_back(submission.use(array.device() ? array : upload(array, *context)));
  }
  for (const auto& capture : executable.captures()) {
    const Array& array = capture->array();
    buffers.push_back(
        submission.use(array.device() ? array : capture->replicas().in(*context, array)));
  }
  for (const std::int64_t at : slots) buffers.push_back(buffers[Operand::kScratch] + at);

  ProgramRunner(submission, *module, std::move(buffers), invocation.lengths())
      .run(binary.image().program);
  invocation.fill_buffers([&](const Array& to, const Array& from) {
    submission.copy(submission.use(to), submission.use(from),
                    detail::ArrayData::of(to).type().bytes());
  });
}

}  // namespace jitkeep::gpu
