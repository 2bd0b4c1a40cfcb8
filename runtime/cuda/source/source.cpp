#include "runtime/cuda/source/source.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "jit/cuda/tokens.h"
#include "runtime/compilers/source_text.h"
#include "support/fail.h"
#include "support/files/file.h"
#include "support/text/text.h"

namespace jitkeep {
namespace gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDigits = "0123456789";

/// What a source is compiled into.
enum class Output : std::uint8_t { whole_program, extensible_program, object, lto_object };

class OptionReader {
 public:
  OptionReader(std::string_view source_name, std::span<const std::string> words)
      : source_name_(source_name), rest_(words) {}

  bool done() const { return rest_.empty(); }

  /// Takes "-Ix", "-I x", "-I=x" or "--include-path=x", in one word or two.
  std::optional<std::string> take_value(std::string_view brief, std::string_view full) {
    std::string_view word = trimmed(rest_.front());
    const std::string_view name = word.starts_with(full) ? full : brief;
    if (!word.starts_with(name)) return std::nullopt;
    word.remove_prefix(name.size());
    rest_ = rest_.subspan(1);
    if (!word.empty()) return std::string(trimmed(word.substr(word.starts_with('=') ? 1 : 0)));
    if (done())
      fail(ErrorCode::invalid_argument, "{}: the option {} needs a value", source_name_, name);
    return take();
  }

  /// Takes an option that has one of these names, with one dash or two, and any "=value".
  bool take_any(std::initializer_list<std::string_view> names) {
    const std::string_view word = trimmed(rest_.front());
    const std::string_view bare = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    if (!word.starts_with('-') || std::ranges::count(names, bare.substr(0, bare.find('='))) == 0)
      return false;
    take();
    return true;
  }

  std::string take() {
    return std::string(trimmed(std::exchange(rest_, rest_.subspan(1)).front()));
  }

  [[noreturn]] void refuse(std::string_view option, std::string_view reason) const {
    fail(ErrorCode::invalid_argument, "{}: jitkeep cannot take the option {}: {}",
         printable(source_name_), printable(option), reason);
  }

 private:
  std::string_view source_name_;
  std::span<const std::string> rest_;
};

std::string folder_text(const fs::path& folder) {
  std::string text = absolute_path(folder.empty() ? "." : folder);
  while (text.ends_with('/') || text.ends_with("/.")) text.pop_back();
  return text;
}

HeaderPlaces places_of(const cuda::Source& given, const std::vector<fs::path>& include_paths) {
  HeaderPlaces places;
  for (const auto& [header, content] : given.headers) {
    if (header.empty() || header.starts_with('/')) {
      fail(ErrorCode::invalid_argument, "{}: an in-memory header needs a relative name, not \"{}\"",
           printable(given.name), printable(header));
    }
    places.in_memory.push_back({fs::path(header).lexically_normal(), content});
  }
  places.as_given = {
      {HeaderPlaces::kFileNames, given.file.empty() ? given.name : given.file.native()},
      {HeaderPlaces::kMemory, ""}};
  const auto add_folder = [&](const std::string& place, const fs::path& folder,
                              const fs::path& as_given) {
    places.folders.push_back({place, folder_text(folder)});
    places.as_given.push_back({place, as_given});
  };
  if (!given.folder.empty()) {
    add_folder(HeaderPlaces::kBesideSource, given.folder,
               given.file.empty() ? given.folder : given.file.parent_path());
  }
  for (std::size_t i = 0; i < include_paths.size(); ++i)
    add_folder(std::to_string(i), include_paths[i], include_paths[i]);
  return places;
}

bool mentions(const cuda::Source& source, std::string_view word) {
  const auto has_it = [&](std::string_view code) {
    return std::ranges::count(tokens_of(code), word) > 0;
  };
  return has_it(source.code) || std::ranges::any_of(std::views::values(source.headers), has_it);
}

/// Refuses what NVRTC would take without a word, but in another sense.
void check_option(const std::string& option, const cuda::Source& source) {
  const OptionReader reader(source.name, {});
  if (option.find('\0') != std::string::npos) reader.refuse(option, "it has a zero byte");
  if (option.starts_with("-D") && option.ends_with("=True") && !mentions(source, "True"))
    reader.refuse(option, "C++ has no True, so #if would take it for 0; write 1");
}

/// The options that jitkeep reads again later.
std::optional<std::string> take_in_one_spelling(OptionReader& options) {
  if (const auto fuses = options.take_value("-fmad", "--fmad")) return "--fmad=" + *fuses;
  const auto definition = options.take_value("-D", "--define-macro");
  if (!definition) return std::nullopt;
  // NVRTC would take the second for a part of the first one's value.
  if (definition->find(" -D") != std::string::npos || definition->find(" --") != std::string::npos)
    options.refuse("-D" + *definition, "each option must be a word of its own");
  return "-D" + *definition;
}

/// Takes an option about linking. Each has several spellings, which must give one key.
bool take_output(OptionReader& options, Output& output) {
  if (const auto relocatable = options.take_value("-rdc", "--relocatable-device-code")) {
    if (*relocatable != "true" && *relocatable != "false")
      options.refuse("-rdc=" + *relocatable, "it is true or false");
    if (output != Output::lto_object)
      output = *relocatable == "true" ? Output::object : Output::whole_program;
  } else if (options.take_any({"dc", "device-c"})) {
    output = std::max(output, Output::object);
  } else if (options.take_any({"dlto", "dlink-time-opt"})) {
    output = Output::lto_object;
  } else if (options.take_any({"ewp", "extensible-whole-program"})) {
    output = std::max(output, Output::extensible_program);
  } else {
    return options.take_any({"dw", "device-w"});
  }
  return true;
}

/// A precompiled header changes no code, and would hide its inputs from the key.
bool take_precompiled_header(OptionReader& options) {
  return options.take_value("-create-pch", "--create-pch") ||
         options.take_value("-use-pch", "--use-pch") ||
         options.take_value("-pch-dir", "--pch-dir") || options.take_any({"pch"});
}

}  // namespace

CheckedSource::CheckedSource(const cuda::Source& given, bool is_linked) {
  const std::string name = printable(given.name);
  // A folder in the name would move NVRTC's search.
  source.name = fs::path(given.name).filename();
  if (source.name.empty()) source.name = cuda::Source().name;
  source.code = checked_source(given.name, given.code);

  std::vector<fs::path> include_paths = given.include_paths;
  std::string pre_includes;
  Output output = Output::whole_program;
  for (OptionReader options(name, given.options); !options.done();) {
    if (const auto folder = options.take_value("-I", "--include-path")) {
      include_paths.emplace_back(*folder);
    } else if (const auto target = options.take_value("-arch", "--gpu-architecture")) {
      architecture = checked_architecture(given.name, *target);
    } else if (const auto option = take_in_one_spelling(options)) {
      source.options.push_back(*option);
    } else if (const auto header = options.take_value("-include", "--pre-include")) {
      // NVRTC would look for it in the working directory.
      if (header->find_first_of("\"\n") != std::string::npos)
        options.refuse(*header, "no header has such a name");
      pre_includes += fmt::format("#include \"{}\"\n", *header);
    } else if (!take_output(options, output) && !take_precompiled_header(options)) {
      source.options.push_back(options.take());
    }
  }
  if (!pre_includes.empty()) source.code.insert(0, pre_includes + "#line 1\n");
  for (const auto& [macro, value] : given.defines) {
    if (macro.find('=') != std::string::npos)
      fail(ErrorCode::invalid_argument, "{}: no macro can be named {}", name, printable(macro));
    source.options.push_back(fmt::format("-D{}={}", macro, value));
  }
  for (const std::string& option : source.options) check_option(option, given);
  if (is_linked) output = std::max(output, Output::object);
  if (output == Output::extensible_program) source.options.emplace_back("-ewp");
  if (output == Output::object) source.options.emplace_back(worker::kRelocatable);
  if (output == Output::lto_object) source.options.emplace_back(worker::kLinkTimeOptimization);
  needs_link = output != Output::whole_program;

  source.name_expressions = given.name_expressions;
  std::ranges::sort(source.name_expressions);
  source.name_expressions.erase(std::ranges::unique(source.name_expressions).begin(),
                                source.name_expressions.end());

  source.headers = places_of(given, include_paths);
}

bool CheckedSource::has_option(std::string_view option) const {
  return std::ranges::count(source.options, option) > 0;
}

std::string checked_architecture(std::string_view source_name, std::string_view text) {
  std::string name = lowercase(trimmed(text));
  std::erase(name, '.');
  if (name.find_first_of(kDigits) == 0) name.insert(0, "sm_");
  std::string_view number = std::string_view(name).substr(name.find('_') + 1);
  if (number.ends_with('a') || number.ends_with('f')) number.remove_suffix(1);
  if (!(name.starts_with("sm_") || name.starts_with("compute_")) || number.size() < 2 ||
      number.size() > 3 || number.find_first_not_of(kDigits) != std::string_view::npos) {
    fail(ErrorCode::invalid_argument,
         "{}: the architecture cannot be \"{}\"; write it like sm_90 or compute_80",
         printable(source_name), printable(text));
  }
  return name;
}

}  // namespace gpu

cuda::Source cuda::Source::from_file(const std::filesystem::path& file) {
  return {.name = file.filename(),
          .code = must_read_file(file),
          .folder = absolute_path(file).parent_path(),
          .file = file};
}

}  // namespace jitkeep
