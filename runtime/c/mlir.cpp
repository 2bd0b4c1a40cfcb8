// MlirModule in the C API.
#include <jitkeep/detail/foreign.h>
#include <jitkeep/mlir.h>

#include "runtime/arrays/array_data.h"
#include "runtime/c/boundary.h"

// NOLINTBEGIN(readability-identifier-naming)
struct jitkeep_mlir_module {
  jitkeep::MlirModule module;
};

struct jitkeep_results {
  std::vector<jitkeep::Array> arrays;
  std::vector<jitkeep_array> views{};
};
// NOLINTEND(readability-identifier-naming)

namespace jitkeep::c {
namespace {

static_assert(JITKEEP_BOOL == static_cast<int>(DType::boolean) &&
              JITKEEP_F64 == static_cast<int>(DType::f64));

Array view_of(const jitkeep_array& array) {
  if (array.dtype < JITKEEP_BOOL || array.dtype > JITKEEP_F64)
    fail(ErrorCode::wrong_dtype, "there is no dtype {}", array.dtype);
  if (array.rank > 0) required(array.shape, "shape");
  return detail::view_on_host(static_cast<DType>(array.dtype), array.data,
                              {array.shape, array.rank});
}

jitkeep_array in_c(const Array& array) {
  const detail::ArrayData& data = detail::ArrayData::of(array);
  return {.dtype = static_cast<std::int32_t>(data.dtype()),
          .writable = 1,
          .rank = data.rank(),
          .shape = reinterpret_cast<const std::int64_t*>(data.layout().data() + 1),
          .data = data.elements()};
}

}  // namespace

extern "C" {

JITKEEP_API jitkeep_status jitkeep_mlir_create(const char* name, const char* code,
                                               jitkeep_mlir_module** module) {
  return create(module, [&] {
    return jitkeep_mlir_module{
        MlirModule({.name = text_or(name, "module.mlir"), .code = required(code, "code")})};
  });
}

JITKEEP_API jitkeep_status jitkeep_mlir_call(const jitkeep_mlir_module* module,
                                             const char* function, const jitkeep_array* arguments,
                                             size_t count, jitkeep_results** results) {
  return create_if_wanted(results, [&] {
    std::vector<Array> views(count);
    std::vector<detail::MlirArgument> described;
    for (std::size_t i = 0; i < count; ++i) {
      views[i] = view_of(required(arguments, "arguments")[i]);
      described.push_back({detail::to_argument(views[i]), arguments[i].writable != 0});
    }
    jitkeep_results made{
        required(module, "module")->module.function(text_or(function)).call(described)};
    for (const Array& array : made.arrays) made.views.push_back(in_c(array));
    return made;
  });
}

JITKEEP_API void jitkeep_mlir_release(jitkeep_mlir_module* module) { delete module; }

JITKEEP_API size_t jitkeep_results_count(const jitkeep_results* results) {
  return results != nullptr ? results->views.size() : 0;
}

JITKEEP_API const jitkeep_array* jitkeep_results_at(const jitkeep_results* results, size_t index) {
  return index < jitkeep_results_count(results) ? &results->views[index] : nullptr;
}

JITKEEP_API void jitkeep_results_release(jitkeep_results* results) { delete results; }

}  // extern "C"
}  // namespace jitkeep::c
