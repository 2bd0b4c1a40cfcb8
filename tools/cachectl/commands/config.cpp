#include "cachectl/command.h"
#include "cachectl/output/table.h"

namespace jitkeep::cachectl {
namespace {

/// Sizes in bytes and times in seconds.
Json value_as_json(const SettingValue& value) {
  if (const auto* size = std::get_if<ByteCount>(&value)) return limit_as_json(size->value);
  if (const auto* count = std::get_if<std::uint64_t>(&value)) return limit_as_json(*count);
  if (const auto* time = std::get_if<Duration>(&value)) {
    return *time >= kForever ? Json() : Json(in_seconds(*time));
  }
  return std::get<std::string>(value);
}

Report config(const Settings& settings) {
  Json json;
  Table table("llll", {"SETTING", "VALUE", "SOURCE", "MEANING"});
  for (const Setting& setting : settings_table()) {
    const SettingValue value = settings.value_of(setting);
    const std::string name(setting.name);
    const std::string text = to_string(value);
    const std::string source(name_of(settings.source_of(setting)));
    json[name] = {{"value", value_as_json(value)},
                  {"text", text},
                  {"source", source},
                  {"default", setting.default_text},
                  {"meaning", setting.meaning}};
    table.add({name, text.empty() ? "(none)" : text, source, std::string(setting.meaning)});
  }
  return {.json = json, .text = table.text()};
}

}  // namespace

Action define_config(CLI::App& /*command*/) { return config; }

}  // namespace jitkeep::cachectl
