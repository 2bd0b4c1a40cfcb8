#include "runtime/traced/graph_recipe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "jit/graph/canonicalize.h"
#include "runtime/cpu/cpu_kernel.h"
#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/driver/context.h"
#include "runtime/describe.h"

namespace jitkeep {
namespace {

// Readable keys are stored with every entry, so they list only so much.
constexpr std::size_t kMostListed = 16;
constexpr std::string_view kPatternField = "pattern";

/// The others come and go with shapes and dtypes, which have fields of their own.
bool is_written_by_user(Op op) {
  return info(op).kind != OpKind::source && op != Op::broadcast && op != Op::reshape &&
         op != Op::convert && op != Op::result;
}

void for_each_node(const Region& region, const auto& action) {
  for (const Node& node : region.nodes) {
    action(node);
    for (const Region& inner : node.regions) for_each_node(inner, action);
  }
}

std::vector<detail::Argument> numbers_among(std::span<const detail::Argument> arguments) {
  using enum detail::Argument::Kind;
  std::vector<detail::Argument> numbers;
  std::ranges::copy_if(arguments, std::back_inserter(numbers), [](const detail::Argument& one) {
    return one.kind == real || one.kind == signed_integer || one.kind == unsigned_integer;
  });
  return numbers;
}

/// Its elements, unless they are an argument's value.
std::string describe_constant(const Node& node, std::span<const detail::Argument> numbers) {
  if (node.data.empty()) return "?";
  const DType dtype = node.type.dtype;
  const bool is_given = std::ranges::any_of(numbers, [&](const detail::Argument& number) {
    if (number.kind != detail::Argument::Kind::real)
      return node.data == element_bytes(dtype, static_cast<std::int64_t>(number.bits));
    return is_floating(dtype) &&
           node.data == element_bytes(dtype, std::bit_cast<double>(number.bits));
  });
  return is_given ? "an argument" : format_elements(dtype, node.data);
}

void add_graph_fields(const Region& graph, std::span<const detail::Argument> numbers,
                      std::vector<Field>& fields) {
  std::size_t constants = 0;
  std::size_t captures = 0;
  std::size_t loops = 0;
  std::vector<std::string_view> operations;
  for_each_node(graph, [&](const Node& node) {
    if (node.op == Op::scan && loops < kMostListed) {
      fields.push_back({fmt::format("rounds of loop {}", loops++), to_string(node.extents[0])});
    }
    if (node.op == Op::capture && captures < kMostListed) {
      fields.push_back({fmt::format("capture {}", captures++), to_string(node.type)});
    } else if ((node.op == Op::splat || !node.data.empty()) && constants < kMostListed) {
      fields.push_back({fmt::format("constant {}", constants++), describe_constant(node, numbers)});
    } else if (is_written_by_user(node.op) && operations.size() <= kMostListed) {
      operations.push_back(operations.size() < kMostListed ? info(node.op).name : "...");
    }
  });
  fields.push_back({"operations", fmt::format("[{}]", fmt::join(operations, " "))});
}

/// Puts "?" for each dynamic length into "f32[31, 16] with strides [1, 31]".
void mark_dynamic_lengths(const Node& argument, std::string& text) {
  for (std::size_t start = 0;
       const Extents* const extents : {&argument.type.shape, &argument.extents}) {
    start = text.find('[', start);
    if (start++ == std::string::npos) return;
    std::vector<std::string> words;
    for (const Extent& extent : *extents) words.push_back(extent.fixed() ? to_string(extent) : "?");
    text.replace(start, text.find(']', start) - start, fmt::to_string(fmt::join(words, ", ")));
  }
}

const Toolchain& toolchain_for(std::optional<int> device, Compilers& compilers) {
  return device ? compilers.gpu(gpu::architecture_of(*device)) : compilers.cpu();
}

}  // namespace

Duration likely_compile_time(const Graph& graph) {
  return std::chrono::milliseconds(4 + count_nodes(graph.main));
}

GraphRecipe::GraphRecipe(Backends& backends, const std::string& function, const detail::Call& call,
                         const TracedCall& traced)
    : KernelRecipe(function, {{"graph version", Graph::kVersion}, {"graph", traced.encoded_graph}},
                   backends, toolchain_for(traced.device, backends.compilers)),
      arguments_(call.arguments),
      numbers_(numbers_among(call.arguments)),
      traced_(traced) {
  if (call.caller != nullptr) options.front_end = FrontEnd::python;
}

GraphRecipe::GraphRecipe(const GraphRecipe& own, const GeneralGraph& general)
    : KernelRecipe(
          own.function(),
          {{"graph version", Graph::kVersion}, {"outline", general.outline_digest().view()}},
          own.backends(), own.toolchain(), general.pattern_digest()),
      arguments_(own.arguments_),
      numbers_(own.numbers_),
      traced_(own.traced_),
      general_(&general) {
  options.front_end = own.options.front_end;
}

std::vector<Pattern> GraphRecipe::patterns_in(Tier& tier, const Outline& outline) const {
  std::vector<Pattern> patterns;
  for (const std::string& text : tier.values_of_field(id().request, kPatternField)) {
    try {
      auto pattern = decode<Pattern>(from_hex(text));
      if (pattern.match(outline)) patterns.push_back(std::move(pattern));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a damaged key is a miss.
    }
  }
  std::ranges::stable_sort(patterns, {}, &Pattern::symbol_count);
  return patterns;
}

Field GraphRecipe::pattern_field() const {
  return {std::string(kPatternField), to_hex(encode(general_->pattern())) + "\n", /*derived=*/true};
}

std::vector<EntryId> GraphRecipe::other_ids_in(Tier& tier) {
  if (general_ == nullptr || toolchain().installed()) return KernelRecipe::other_ids_in(tier);
  const Field pattern = pattern_field();
  std::vector<EntryId> ids;
  for (const ReadableKey& key : runnable_variants(tier)) {
    if (std::ranges::count(key.variant, pattern) > 0) ids.push_back(key.id);
  }
  return ids;
}

Recipe::Object GraphRecipe::load(Artifact artifact, const Reserve& reserve) {
  if (!traced_.device)
    return CpuKernel::load(open_image(artifact.payload), reserve, backends().arena);
  return gpu::CudaBinary::load(open_cuda_image(artifact.payload), key_in_memory, reserve,
                               backends().devices);
}

Compilers::Compiled GraphRecipe::compile() {
  Bytes graph = encoded_graph();
  if (general_ == nullptr && traced_.graph.symbol_count == 0) {
    Graph ordered = traced_.graph;  // As a general graph is, so that the two are fused alike.
    order_by_structure(ordered);
    graph = encode(ordered);
  }
  if (!traced_.device)
    return compilers().ask_mlir(worker::CompileGraph{std::move(graph), toolchain().target()});
  return compilers().ask_nvrtc(worker::CompileGraphForGpu{std::move(graph), toolchain().target(),
                                                          compilers().required_toolkit()});
}

void GraphRecipe::outlive_call() { arguments_ = leaves(); }

std::vector<GraphRecipe::Leaf> GraphRecipe::leaves() const {
  if (const auto* const known = std::get_if<std::vector<Leaf>>(&arguments_)) return *known;
  using enum detail::Argument::Kind;
  std::vector<Leaf> all;
  for (const detail::Argument& argument : std::get<0>(arguments_)) {
    if (argument.kind != list) all.push_back({without_value(argument), argument.kind == array});
  }
  return all;
}

std::vector<std::string> GraphRecipe::describe_arguments() const {
  std::vector<std::string> words;
  std::vector<std::size_t> arrays;
  for (Leaf& leaf : leaves()) {
    if (leaf.is_array) arrays.push_back(words.size());
    words.push_back(std::move(leaf.text));
  }
  if (general_ == nullptr) return words;
  for (const Node& node : decode<Graph>(general_->encoded()).main.nodes) {
    if (node.op == Op::argument) mark_dynamic_lengths(node, words[arrays[node.attributes[0]]]);
  }
  return words;
}

std::string GraphRecipe::signature() const {
  std::vector<std::string> arguments = describe_arguments();
  if (arguments.size() > kMostListed) {
    arguments[kMostListed] = fmt::format("and {} more", arguments.size() - kMostListed);
    arguments.resize(kMostListed + 1);
  }
  return fmt::format("({})", fmt::join(arguments, ", "));
}

void GraphRecipe::describe(ReadableKey& key) const {
  std::vector<Field>& fields = key.request;
  for (std::string& argument : describe_arguments()) {
    fields.push_back({fmt::format("argument {}", fields.size()), std::move(argument)});
  }
  key.variant = toolchain().fields();
  if (general_ == nullptr) {
    add_graph_fields(traced_.graph.main, numbers_, fields);
  } else {
    add_graph_fields(decode<Graph>(general_->encoded()).main, numbers_, fields);
    key.variant.push_back(pattern_field());
  }
  fields.push_back({"graph", to_short_hex(digest_of(encoded_graph())), /*derived=*/true});
}

}  // namespace jitkeep
