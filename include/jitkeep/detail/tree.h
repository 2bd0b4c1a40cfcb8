// A tree is a leaf, or a std::vector, tuple, pair or array of trees. Not for direct use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace jitkeep::detail {

template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type, typename T::allocator_type>>;

template <class T>
concept Tuple = requires { sizeof(std::tuple_size<T>); };

template <class T>
using Positions = std::make_index_sequence<std::tuple_size_v<T>>;

template <std::size_t kPosition, class T>
using Member = std::remove_cvref_t<std::tuple_element_t<kPosition, T>>;

/// Whether the type of any node passes the test, be it a leaf or not.
template <class T, template <class> class Test>
constexpr bool has_node() {
  if constexpr (Test<T>::value) {
    return true;
  } else if constexpr (List<T>) {
    return has_node<typename T::value_type, Test>();
  } else if constexpr (Tuple<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (has_node<Member<I, T>, Test>() || ...);
    }(Positions<T>());
  } else {
    return false;
  }
}

template <class T>
concept Leaf = !List<T> && !Tuple<T>;

template <class Wanted>
struct Matching {
  template <class T>
  using Same = std::is_same<T, Wanted>;
  template <class T>
  using Other = std::bool_constant<Leaf<T> && !std::same_as<T, Wanted>>;
};

template <class T, class Wanted>
concept HasLeaf = has_node<T, Matching<Wanted>::template Same>();

template <class T, class Wanted>
concept TreeOf = !has_node<T, Matching<Wanted>::template Other>();

template <class T>
using IsList = std::bool_constant<List<T>>;

/// Its type tells how many leaves it has.
template <class T>
concept Fixed = !has_node<T, IsList>();

template <Fixed T>
constexpr std::size_t count_leaves() {
  if constexpr (Tuple<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (count_leaves<Member<I, T>>() + ... + 0);
    }(Positions<T>());
  } else {
    return 1;
  }
}

/// Goes depth first. `on_list` gets the size of each vector, before its members are visited.
template <class T>
void visit_tree(const T& tree, const auto& on_leaf, const auto& on_list) {
  if constexpr (List<T>) {
    on_list(tree.size());
    for (const typename T::value_type& member : tree) visit_tree(member, on_leaf, on_list);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... members) { (visit_tree(members, on_leaf, on_list), ...); }, tree);
  } else {
    on_leaf(tree);
  }
}

template <class T>
inline constexpr bool kIsPair = false;
template <class First, class Second>
inline constexpr bool kIsPair<std::pair<First, Second>> = true;

/// A tree of the same form, with `change(leaf)` for each leaf, in the order of `visit_tree`.
template <class T>
auto map_tree(const T& tree, const auto& change) {
  if constexpr (List<T>) {
    std::vector<decltype(map_tree(std::declval<typename T::value_type>(), change))> mapped;
    mapped.reserve(tree.size());
    for (const typename T::value_type& member : tree) mapped.push_back(map_tree(member, change));
    return mapped;
  } else if constexpr (Tuple<T>) {
    return std::apply(
        [&](const auto&... members) {
          if constexpr (kIsPair<T>) {
            return std::pair{map_tree(members, change)...};
          } else if constexpr (requires { typename T::value_type; }) {
            using Mapped = decltype(map_tree(std::declval<typename T::value_type>(), change));
            return std::array<Mapped, sizeof...(members)>{map_tree(members, change)...};
          } else {
            return std::tuple<decltype(map_tree(members, change))...>{map_tree(members, change)...};
          }
        },
        tree);
  } else {
    return change(tree);
  }
}

template <class To>
struct MakeDefault {
  To operator()(const auto& /*leaf*/) const { return {}; }
};

/// The tree with a `To` for each leaf.
template <class T, class To>
using WithLeaves = decltype(map_tree(std::declval<const T&>(), MakeDefault<To>()));

/// A tree without its type.
template <class T>
struct Flat {
  std::vector<T> leaves;
  std::vector<std::size_t> sizes;  ///< Of its vectors.
};

template <class To>
Flat<To> flatten(const auto& tree, const auto& convert) {
  Flat<To> flat;
  visit_tree(
      tree, [&](const auto& leaf) { flat.leaves.push_back(convert(leaf)); },
      [&](std::size_t size) { flat.sizes.push_back(size); });
  return flat;
}

/// Moves leaves into trees.
template <class Item>
class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<Item> leaves, std::span<const std::size_t> sizes = {})
      : leaf_(leaves.data()), size_(sizes.data()) {}

  template <class T>
  T next() {
    if constexpr (List<T>) {
      T list(*size_++);
      for (auto& member : list) member = next<typename T::value_type>();
      return list;
    } else if constexpr (Tuple<T>) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return T{this->next<Member<I, T>>()...};
      }(Positions<T>());
    } else {
      return std::move(*leaf_++);
    }
  }

 private:
  Item* leaf_;
  const std::size_t* size_;
};

template <class T, class Item>
T unflatten(Flat<Item> flat) {
  return TreeBuilder<Item>(flat.leaves, flat.sizes).template next<T>();
}

}  // namespace jitkeep::detail
