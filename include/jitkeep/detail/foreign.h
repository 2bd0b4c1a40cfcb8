// What the bindings to other languages need beside the public API. Not for direct use. All of it
// is in the default runtime.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <jitkeep/array.h>
#include <jitkeep/detail/object_recipe.h>
#include <jitkeep/digest.h>
#include <jitkeep/error.h>
#include <jitkeep/export.h>

namespace jitkeep {

class SignatureOwner;

namespace detail {

/// Takes variables and their values as the environment would have them.
JITKEEP_API void configure_by_name(const NamedTexts& settings);

/// For a thread of the binding's own, which must leave the CUDA driver to the program's threads.
JITKEEP_API void become_background_thread(const char* name);

/// The fields of Stats, and "resident_bytes". Times are in nanoseconds, and end in "_ns".
JITKEEP_API std::vector<std::pair<std::string, std::uint64_t>> stats_by_name();

/// What cachectl calls this process, in place of its interpreter's name. Before the first miss.
JITKEEP_API void set_program_name(std::string name);

/// True well before the library itself would refuse to nest further.
JITKEEP_API bool is_stack_nearly_full();

JITKEEP_API Digest digest(std::string_view bytes);

JITKEEP_API std::string_view name_of_code(ErrorCode code);

/// Borrows memory of the host. With no strides it is contiguous.
JITKEEP_API Array view_on_host(DType dtype, const void* first, std::span<const std::int64_t> shape,
                               std::span<const std::int64_t> strides = {});

/// The same view, which keeps `owner` while it or work on it lasts.
JITKEEP_API Array owned_by(const Array& view, std::shared_ptr<const void> owner);

JITKEEP_API void* address_of(const Array& array);

/// Signatures that lead to another language's objects in the memory tier. Thread-safe.
class JITKEEP_API ObjectTable {
 public:
  explicit ObjectTable(std::string name);

  /// Null if there is none. It never waits.
  std::shared_ptr<const void> find(const Digest& signature) const;

  /// Gets the object from any tier or has it built. The signature is charged `bytes` more.
  std::shared_ptr<const void> install(const Digest& signature, std::size_t bytes,
                                      const ObjectRecipe& recipe) const;

  void clear() const;

 private:
  std::shared_ptr<SignatureOwner> owner_;
};

}  // namespace detail
}  // namespace jitkeep
