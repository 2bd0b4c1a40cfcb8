// NVRTC has no callback for includes, and no -M. Its time trace lists the headers that it found,
// but not the places where it found none. It does ask for them all with `stat` and `fopen`, so
// this program defines those functions itself (interpose.cpp).
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/cuda/headers.h"
#include "support/non_copyable.h"

namespace jitkeep::nvrtc {

/// While it lives, it serves every header that NVRTC asks for, and notes each lookup. NVRTC gets
/// the very bytes that were hashed, even if the file changes meanwhile.
///
/// No relative path leads to a file, so the working directory plays no part.
class HeaderWatch : NonCopyable {
 public:
  HeaderWatch(const HeaderPlaces& places, std::string source_name);
  ~HeaderWatch();

  /// The one of this thread, or null.
  static HeaderWatch* current();

  /// The name to compile the source under, and the options that set the search.
  const std::string& source_path() const { return source_path_; }
  std::vector<std::string> options() const;

  /// The code, after a line that makes `__FILE__` the path as the user gave it.
  std::string named_source(const std::string& code) const;

  /// Makes the paths as given a part of the key, if the source or its own headers may read them.
  void note_file_names(const std::string& code, const std::vector<std::string>& options);

  const SeenHeaders& seen() const { return seen_; }
  bool has_served_builtin(std::string_view name) const { return builtins_.contains(name); }

  /// A log of NVRTC's, with its paths as the user would write them.
  static std::string with_plain_paths(std::string log);

  /// Whether no file has a say in what is at the path: it is in memory, built in, or kept.
  bool is_virtual(std::string_view path) const;

  /// The same for all paths to one header, if that has been looked up. `#pragma once` goes by it.
  std::uint64_t inode_of(std::string_view path) const;

  /// Notes the lookup. The content lasts as long as the watch.
  std::optional<ByteView> look_up(std::string_view path);

  /// As `look_up`, for a path that may be no header's at all: it notes only one that it finds.
  std::optional<ByteView> look_at(std::string_view path);

 private:
  std::vector<Lookup> lookups_for(std::string_view path) const;
  ByteView named_header(const Lookup& lookup, ByteView content);

  const HeaderPlaces& places_;
  std::string source_path_;
  SeenHeaders seen_;
  std::map<Lookup, Bytes> named_;
  std::set<std::string, std::less<>> builtins_;
};

}  // namespace jitkeep::nvrtc
