// Which headers a compile depended on, in a form that holds no path of the project.
//
// The worker notes every place where NVRTC looks for a header, whether or not one is there. The
// same source gives the same code for as long as all those lookups end as they did. That covers an
// edited header, a new one that shadows it, and `__has_include`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "cache/key.h"

namespace jitkeep {

struct Lookup {
  std::string path;   ///< From the place.
  std::string place;  ///< One of HeaderPlaces' names.

  static auto fields(auto& self) { return std::tie(self.path, self.place); }
  friend auto operator<=>(const Lookup&, const Lookup&) = default;
};

struct Finding {
  Lookup lookup;
  /// Nothing if no header was there. It also covers which earlier finding is the very same file, as
  /// `#pragma once` goes by that.
  std::optional<Digest> content;

  static auto fields(auto& self) { return std::tie(self.lookup, self.content); }
};

/// In the order of their lookups.
using Findings = std::vector<Finding>;

struct Header {
  Bytes content;
  Digest digest;         ///< Of the content.
  std::string identity;  ///< The same for every path to one file.

  static auto fields(auto& self) { return std::tie(self.content, self.digest, self.identity); }
};

/// The outcome of an earlier lookup, which stands whatever has become of the file.
struct KeptHeader {
  Lookup lookup;
  std::optional<Header> header;

  static auto fields(auto& self) { return std::tie(self.lookup, self.header); }
};

/// The outcomes of some lookups.
using SeenHeaders = std::map<Lookup, std::optional<Header>>;

/// Where one source's headers come from.
struct HeaderPlaces {
  // Names of places. The user's include paths are numbered from 0.
  static constexpr const char* kMemory = "m";
  static constexpr const char* kBesideSource = "s";
  static constexpr const char* kToolkit = "t";
  static constexpr const char* kCccl = "c";
  static constexpr const char* kCrt = "u";
  /// No folder. Its one "header" is `as_given`, for a source whose code depends on `__FILE__`.
  static constexpr const char* kFileNames = "n";
  static constexpr const char* kRoot = "r";  ///< For a header named by its absolute path.

  struct Named {
    std::string name;
    std::string value;

    static auto fields(auto& self) { return std::tie(self.name, self.value); }
  };

  std::vector<Named> in_memory;    ///< Paths and contents.
  std::vector<Named> folders;      ///< Places and absolute paths, in the order of the search.
  std::vector<KeptHeader> kept{};  ///< In the order of their lookups.
  /// For `__FILE__`: the user's words for each place. kFileNames stands for the source itself.
  std::vector<Named> as_given{};

  static auto fields(auto& self) {
    return std::tie(self.in_memory, self.folders, self.kept, self.as_given);
  }

  static bool is_in_toolkit(std::string_view place) {
    return place == kToolkit || place == kCccl || place == kCrt;
  }

  /// Whether its outcome depends on a file outside the toolkit.
  bool is_own_file(const Lookup& lookup) const;
  const KeptHeader* find_kept(const Lookup& lookup) const;

  std::optional<Header> read(const Lookup& lookup) const;
};

// The variant's fields that hold `lookups_of` its findings, and HeaderDigests::own.
inline constexpr std::string_view kLookupsField = "lookups";
inline constexpr std::string_view kOwnHeadersField = "headers";

Findings findings_of(const SeenHeaders& seen);

/// The lookups alone, as text: for each path, a line such as "0,1,m:util/math.h".
std::string lookups_of(const Findings& findings);
std::vector<Lookup> lookups_in(std::string_view text);

/// Makes an earlier compile's lookups again. No file is read twice.
class HeaderScan {
 public:
  explicit HeaderScan(const HeaderPlaces& places) : places_(places) {}

  Findings repeat(std::string_view lookups);

 private:
  const HeaderPlaces& places_;
  SeenHeaders known_;  ///< Without their contents, which can be megabytes that nothing charges.
};

/// What findings add to a key. The toolkit's headers stand apart, as a machine without a compiler
/// has none to compare.
struct HeaderDigests {
  HeaderDigests(const HeaderPlaces& places, const Findings& findings);

  Digest own;
  Digest toolkit;
};

/// The same as text, with the lookups.
std::vector<Field> header_fields(const HeaderPlaces& places, const Findings& findings);

}  // namespace jitkeep
