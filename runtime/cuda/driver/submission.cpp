#include "runtime/cuda/driver/submission.h"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "runtime/arrays/array_data.h"
#include "runtime/cuda/driver/graph_holds.h"
#include "support/fail.h"

namespace jitkeep::gpu {
namespace {

std::array<unsigned, 3> checked(std::string_view what, const cuda::Dim3& size) {
  if (std::min({size.x, size.y, size.z}) < 0 || std::max({size.x, size.y, size.z}) > INT_MAX) {
    fail(ErrorCode::invalid_argument, "the {} cannot be {} x {} x {}", what, size.x, size.y,
         size.z);
  }
  return {static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
          static_cast<unsigned>(size.z)};
}

/// At each launch, as the permission is lost whenever the module is loaded again.
void allow_shared_memory(CUfunc_st* function, int bytes) {
  static constinit PlainMutex mutex;  // Lest another thread lower it again.
  const MutexLock lock(mutex);
  int allowed = 0;
  driver().function_attribute(&allowed, kMostDynamicSharedBytes, function);
  if (bytes > allowed && driver().set_function_attribute.attempt(function, kMostDynamicSharedBytes,
                                                                 bytes) != Status::success) {
    fail(ErrorCode::invalid_argument, "this GPU cannot give a block {} bytes of shared memory",
         bytes);
  }
}

}  // namespace

Submission::Submission(Context& context, Stream stream)
    : context_(context), stream_(stream), graph_(context.captures.graph_of(stream)) {
  holds_.reserve(8);
}

// NOLINTNEXTLINE(bugprone-exception-escape): there is a context, so the driver has loaded.
Submission::~Submission() {
  try {
    if (is_captured() && !holds_.empty()) {
      give_to_graph(graph_, std::move(holds_));
    } else if (launched_) {
      context_.pending.add(stream_, std::move(holds_), fresh_);
    }
    if (!is_captured()) context_.catch_up();
  } catch (const std::exception&) {
    // With no event to follow the work, it must finish before its holds go.
    if (!is_captured()) driver().synchronize_stream.attempt(stream_);
  }
}

DeviceAddress Submission::use(const Array& array) {
  const detail::ArrayData& data = detail::ArrayData::of(array);
  if (const DeviceMemory* const memory = data.device_memory()) {
    memory->check_is_in(context_);
    hold(memory->shared_from_this());
  } else if (data.owner()) {
    hold(data.owner());
  }
  return reinterpret_cast<DeviceAddress>(data.elements());
}

std::shared_ptr<const DeviceMemory> Submission::allocate(ByteCount size) {
  if (fresh_ == ByteCount{} && !is_captured()) context_.pending.limit_run_ahead(stream_);
  auto memory = std::make_shared<const DeviceMemory>(context_, size);
  fresh_ += size;
  hold(memory);
  return memory;
}

void Submission::launch(CUfunc_st* function, const cuda::Launch& how, void** parameters) {
  const auto [grid_x, grid_y, grid_z] = checked("grid", how.grid);
  const auto [x, y, z] = checked("block", how.block);
  if (grid_x == 0 || grid_y == 0 || grid_z == 0) return;
  const auto shared = static_cast<int>(std::min<std::size_t>(how.shared_bytes, INT_MAX));
  if (shared > 0) allow_shared_memory(function, shared);
  if (how.cooperative) {
    driver().launch_cooperative(function, grid_x, grid_y, grid_z, x, y, z, shared, stream_,
                                parameters);
  } else {
    driver().launch(function, grid_x, grid_y, grid_z, x, y, z, shared, stream_, parameters,
                    nullptr);
  }
  launched_ = true;
}

void Submission::copy(DeviceAddress to, DeviceAddress from, ByteCount size) {
  if (size == ByteCount{}) return;
  driver().copy_on_device(to, from, size.value, stream_);
  launched_ = true;
}

bool Submission::read_flag(DeviceAddress flag) {
  std::uint8_t value = 0;
  driver().copy_to_host(&value, flag, sizeof value, stream_);
  driver().synchronize_stream(stream_);
  return value != 0;
}

}  // namespace jitkeep::gpu
