#pragma once

#include <string>

#include "cache/recipe.h"

namespace jitkeep::test {

struct CachedText final : CachedObject {
  CachedText(Charge charge, std::string content)
      : CachedObject(std::move(charge)), text(std::move(content)) {}

  std::string text;
};

/// All that a new compiler needs. This one repeats a text, and says that it took 10 ms.
class TextRecipe final : public Recipe {
 public:
  explicit TextRecipe(std::string source, std::size_t repeats = 2)
      : Recipe(name(), {{"source", source}, {"repeats", encode(repeats)}}, name(), /*variant=*/{}),
        source_(std::move(source)),
        repeats_(repeats) {}

  Built build(const Reserve& reserve) override {
    for (std::size_t i = 0; i < repeats_; ++i) built_ += source_;
    return {load({.id = id(), .payload = built_}, reserve), std::chrono::milliseconds(10)};
  }

  std::optional<Serialized> serialize() override { return Serialized{built_}; }

  Object load(Artifact artifact, const Reserve& reserve) override {
    if (!artifact.payload.starts_with(source_)) fail(ErrorCode::corrupt_data, "it is another text");
    Charge charge = reserve({artifact.payload.size()});
    return std::make_shared<CachedText>(std::move(charge), std::move(artifact.payload));
  }

  std::string signature() const override { return "(" + source_ + ")"; }

 protected:
  void describe(ReadableKey& key) const override { key.request = {{"source", source_}}; }

 private:
  static const std::string& name() {
    static const std::string text = "repeat";
    return text;
  }

  std::string source_;
  std::size_t repeats_;
  std::string built_;
};

}  // namespace jitkeep::test
