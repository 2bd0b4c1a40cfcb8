// Keys are content, on two levels. The request says what to compute. Under one request stand its
// variants, which say what built the code and for which machine. A hit needs both to match.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "support/bytes.h"
#include "support/encoding/codec.h"
#include "support/encoding/digest.h"

namespace jitkeep {

struct EntryId {
  Digest request;
  Digest variant;

  static auto fields(auto& self) { return std::tie(self.request, self.variant); }
  friend auto operator<=>(const EntryId&, const EntryId&) = default;
};

/// Makes every digest that names a stored entry. Tags and values are length-prefixed, so bytes
/// cannot move between fields unnoticed.
class KeyEncoder {
 public:
  KeyEncoder(std::initializer_list<std::pair<std::string_view, ByteView>> fields = {}) {
    for (const auto& [tag, value] : fields) add(tag, value);
  }

  void add(std::string_view tag, ByteView value) {
    encoder_.put(tag);
    encoder_.put(value);
  }
  Digest digest() && { return digest_of(encoder_.take()); }

 private:
  Encoder encoder_;
};

/// The key of an entry in the memory tier.
inline Digest memory_key(const EntryId& id) { return combined(id.request, id.variant); }

/// One part of a key, for people.
struct Field {
  std::string name;
  std::string value;
  /// A summary of other fields, such as a digest: worth naming only when nothing else differs.
  bool derived = false;

  /// A derived field of several lines is kept for programs, and is not shown.
  bool is_data() const { return derived && value.find('\n') != std::string::npos; }

  static auto fields(auto& self) { return std::tie(self.name, self.value, self.derived); }
  friend bool operator==(const Field&, const Field&) = default;
};

/// A key as people read it. It is stored with the artifact, and compared to explain a miss.
struct ReadableKey {
  EntryId id;
  std::string function;  ///< Who asked first. Names are never hashed.
  std::string signature;
  std::vector<Field> request;
  std::vector<Field> variant;

  static auto fields(auto& self) {
    return std::tie(self.id, self.function, self.signature, self.request, self.variant);
  }
};

std::optional<std::string_view> find_field(std::span<const Field> fields, std::string_view name);

/// For a field's value: the text in quotes, or of a long one its start and its digest.
std::string in_quotes(std::string_view text);

}  // namespace jitkeep

template <>
struct std::hash<jitkeep::EntryId> {
  std::size_t operator()(const jitkeep::EntryId& id) const noexcept {
    const std::hash<jitkeep::Digest> hash_digest;
    return hash_digest(id.request) ^ hash_digest(id.variant);
  }
};
