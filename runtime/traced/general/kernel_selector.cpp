#include "runtime/traced/general/kernel_selector.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "runtime/traced/traced_request.h"

namespace jitkeep {
namespace {

/// A pattern is stored in its kernel's readable key, at some ten bytes for each node.
constexpr std::size_t kMostNodes = 20'000;
/// A general kernel may take twice as long as a graph's own. With more operations than this for
/// each millisecond of compiling, one call would lose more than the compile takes.
constexpr double kOperationsWorthAMillisecond = 3e7;

bool is_in_memory(TieredCache& cache, const Digest& key) {
  return cache.memory().access_of(key).has_value();
}

}  // namespace

/// Looks for a general kernel for one request.
class KernelSelector::Search {
 public:
  Search(KernelSelector& selector, const TracedRequest& request)
      : cache_(selector.cache_),
        graphs_(selector.graphs_),
        own_(request.recipe),
        outline_(request.traced.graph),
        key_(own_.function(), combined(own_.toolchain().variant(), outline_.digest)),
        latest_(graphs_.find(key_)) {}

  /// Keeps the graph's numbers, if it is the first with its outline.
  void remember() {
    if (!latest_) latest_ = graphs_.exchange(key_, nullptr, general_for(Pattern::of(outline_)));
  }

  std::optional<Selection> latest() const { return latest_ ? select(latest_) : std::nullopt; }

  /// Loads `latest`, or else the narrowest that the tier has.
  std::optional<Selection> stored_in(Tier& tier, std::optional<Selection> latest) {
    const auto load = [&](std::optional<Selection>& selection) {
      if (!selection) return false;
      GraphRecipe recipe(own_, *selection->general);
      selection->kernel = cache_.obtain_stored(recipe, tier).object;
      return selection->kernel != nullptr;
    };
    if (load(latest)) return latest;
    for (Pattern& pattern : GraphRecipe(own_, *latest_).patterns_in(tier, outline_)) {
      if (auto selection = select(general_for(std::move(pattern))); load(selection))
        return keep(std::move(*selection));
    }
    return std::nullopt;
  }

  /// Or else says why there is none.
  std::variant<Selection, std::string_view> widened() {
    std::optional<Pattern> pattern = latest_->pattern().widened(outline_);
    if (!pattern) return "more than its lengths changed, or a length is or was 0 or 1";
    std::optional<Selection> selection = select(general_for(std::move(*pattern)));
    if (!selection) return "a general kernel would add in another order at these lengths";
    return keep(std::move(*selection));
  }

  Selection obtain(Selection selection) const {
    GraphRecipe recipe(own_, *selection.general);
    if (!is_in_memory(cache_, selection.key))
      recipe.options.reason = {
          Cause::shape, "generalised, as its lengths vary; this call has " + own_.signature()};
    selection.kernel = cache_.obtain(recipe).object;
    return selection;
  }

 private:
  GeneralGraphs::Pointer general_for(Pattern pattern) const {
    return std::make_shared<const GeneralGraph>(std::move(pattern), outline_, cache_.memory());
  }

  std::optional<Selection> select(const GeneralGraphs::Pointer& general) const {
    std::optional<std::vector<std::int64_t>> lengths =
        general->lengths_for(outline_, own_.toolchain());
    if (!lengths) return std::nullopt;
    return Selection{.key = GraphRecipe(own_, *general).key_in_memory,
                     .general = general,
                     .lengths = std::move(*lengths),
                     .captures = outline_.captures};
  }

  Selection keep(Selection selection) {
    graphs_.exchange(key_, latest_, selection.general);
    return selection;
  }

  TieredCache& cache_;
  GeneralGraphs& graphs_;
  const GraphRecipe& own_;
  Outline outline_;
  GeneralGraphs::Key key_;
  GeneralGraphs::Pointer latest_;
};

KernelSelector::KernelSelector(TieredCache& cache) : cache_(cache), graphs_(cache.memory()) {
  cache.add_listener(graphs_);
}

std::string_view KernelSelector::obstacle_in(const TracedRequest& request) {
  const Graph& graph = request.traced.graph;
  if (graph.symbol_count > 0) return "the call marks its dynamic axes itself";
  if (count_nodes(graph.main) > kMostNodes) return "its graph has over 20,000 nodes";
  const double milliseconds =
      std::chrono::duration<double, std::milli>(likely_compile_time(graph)).count();
  if (!request.traced.device &&
      count_operations(graph.main) > milliseconds * kOperationsWorthAMillisecond)
    return "one call takes longer than its compile";
  return {};
}

std::optional<Selection> KernelSelector::find(const TracedRequest& request) {
  if (const Digest& own = request.recipe.key_in_memory; is_in_memory(cache_, own)) return {{own}};
  if (!cache_.settings().auto_dynamic() || !obstacle_in(request).empty()) return std::nullopt;
  std::optional<Selection> general = Search(*this, request).latest();
  return general && is_in_memory(cache_, general->key) ? general : std::nullopt;
}

Selection KernelSelector::obtain(TracedRequest& request) {
  GraphRecipe& own = request.recipe;
  if (!cache_.settings().auto_dynamic() || is_in_memory(cache_, own.key_in_memory))
    return obtain_own(request);
  const auto obtain_own_as = [&](std::string_view obstacle) {
    own.options.remark_on_shape = fmt::format("not generalised, as {}", obstacle);
    return obtain_own(request);
  };
  if (const std::string_view obstacle = obstacle_in(request); !obstacle.empty())
    return obtain_own_as(obstacle);

  Search search(*this, request);
  search.remember();
  std::optional<Selection> latest = search.latest();
  if (latest && is_in_memory(cache_, latest->key)) return search.obtain(std::move(*latest));
  for (Tier* const tier : cache_.tiers().enabled()) {
    if (Obtained stored = cache_.obtain_stored(own, *tier); stored.object)
      return {stored.key, std::move(stored.object)};
    if (std::optional<Selection> stored = search.stored_in(*tier, latest))
      return std::move(*stored);
  }
  if (cache_.reporter().on_compile() == OnCompile::error)
    return obtain_own(request);  // Its refusal names the shape.
  if (latest) return search.obtain(std::move(*latest));

  std::variant<Selection, std::string_view> wider = search.widened();
  if (const auto* const obstacle = std::get_if<std::string_view>(&wider))
    return obtain_own_as(*obstacle);
  return search.obtain(std::get<Selection>(std::move(wider)));
}

Selection KernelSelector::obtain_own(TracedRequest& request) {
  Obtained obtained = cache_.obtain(request.recipe);
  return {obtained.key, std::move(obtained.object)};
}

}  // namespace jitkeep
