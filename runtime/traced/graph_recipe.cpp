#include "runtime/traced/graph_recipe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "runtime/cpu/cpu_kernel.h"
#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/driver/context.h"
#include "runtime/describe.h"

namespace jitkeep {
namespace {

// Readable keys are stored with every entry, so they list only so much.
constexpr std::size_t kMostListed = 16;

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
    } else if (!node.data.empty() && constants < kMostListed) {
      fields.push_back({fmt::format("constant {}", constants++), describe_constant(node, numbers)});
    } else if (is_written_by_user(node.op) && operations.size() <= kMostListed) {
      operations.push_back(operations.size() < kMostListed ? info(node.op).name : "...");
    }
  });
  fields.push_back({"operations", fmt::format("[{}]", fmt::join(operations, " "))});
}

const Toolchain& toolchain_for(std::optional<int> device, Compilers& compilers) {
  return device ? compilers.gpu(gpu::architecture_of(*device)) : compilers.cpu();
}

}  // namespace

GraphRecipe::GraphRecipe(Backends& backends, const std::string& function, const detail::Call& call,
                         const TracedCall& traced)
    : KernelRecipe(function, {{"graph version", Graph::kVersion}, {"graph", traced.encoded_graph}},
                   backends, toolchain_for(traced.device, backends.compilers)),
      arguments_(call.arguments),
      numbers_(numbers_among(call.arguments)),
      traced_(traced) {
  if (call.caller != nullptr) options.front_end = FrontEnd::python;
}

Recipe::Object GraphRecipe::load(Artifact artifact, const Reserve& reserve) {
  if (!traced_.device)
    return CpuKernel::load(open_image(artifact.payload), reserve, backends().arena);
  return gpu::CudaBinary::load(open_cuda_image(artifact.payload), key_in_memory, reserve,
                               backends().devices);
}

Compilers::Compiled GraphRecipe::compile() {
  if (!traced_.device) {
    return compilers().ask_mlir(worker::CompileGraph{traced_.encoded_graph, toolchain().target()});
  }
  return compilers().ask_nvrtc(worker::CompileGraphForGpu{
      traced_.encoded_graph, toolchain().target(), compilers().required_toolkit()});
}

void GraphRecipe::outlive_call() { arguments_ = describe_arguments(); }

// One for each leaf, whatever vectors and tuples it is in.
std::vector<std::string> GraphRecipe::describe_arguments() const {
  if (const auto* const known = std::get_if<std::vector<std::string>>(&arguments_)) return *known;
  std::vector<std::string> words;
  for (const detail::Argument& argument : std::get<0>(arguments_)) {
    if (argument.kind != detail::Argument::Kind::list) words.push_back(without_value(argument));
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
  add_graph_fields(traced_.graph.main, numbers_, fields);
  fields.push_back({"graph", to_short_hex(digest_of(traced_.encoded_graph)), /*derived=*/true});
  key.variant = toolchain().fields();
}

}  // namespace jitkeep
