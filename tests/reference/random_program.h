#pragma once

#include <array>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "reference.h"

namespace jitkeep::test {

/// A function of three arrays to two, made from a seed, with its arguments and right answers.
class RandomProgram {
 public:
  /// Another `stretch` mostly gives the same program over other lengths.
  explicit RandomProgram(unsigned seed, unsigned stretch = 0);

  const std::array<Array, 3>& arguments() const { return arguments_; }
  const reference::Value& expected(std::size_t result) const {
    return values_[results_.at(result)];
  }
  const std::string& listing() const { return listing_; }

  std::tuple<Tensor, Tensor> operator()(const Tensor& a, const Tensor& b, const Tensor& c) const;

 private:
  using Index = reference::Index;
  using Value = reference::Value;
  using Tensors = std::vector<Tensor>;
  using Statement = std::function<Tensor(const Tensors& earlier)>;

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  const auto& one_of(const auto& choices) { return choices[below(std::ssize(choices))]; }
  std::int64_t some_length();
  DType some_dtype();
  std::size_t some_value();
  Index some_order(std::size_t rank);
  std::pair<Array, Value> some_array(DType dtype, const Index& shape);
  template <class T>
  std::pair<Array, Value> some_array_of(const Index& shape);

  std::size_t add(const std::string& text, Value value, Statement statement);
  std::size_t add_constant(DType dtype, const Index& shape);
  std::size_t partner_of(std::size_t x);

  // Each adds a statement on value x, unless the operation is not defined for it.
  void add_unary(std::size_t x);
  void add_binary(std::size_t x);
  void add_scalar_arithmetic(std::size_t x);
  void add_where(std::size_t x);
  void add_astype(std::size_t x);
  void add_reduction(std::size_t x);
  void add_matmul(std::size_t x);
  void add_reshape(std::size_t x);
  void add_transpose(std::size_t x);
  void add_broadcast(std::size_t x);
  void add_slice(std::size_t x);
  void add_concatenate(std::size_t x);

  std::mt19937 random_;
  unsigned stretch_;
  std::vector<std::shared_ptr<void>> viewed_memory_;
  std::array<Array, 3> arguments_;
  std::vector<Value> values_;  ///< Of the arguments, then of each statement.
  std::vector<Statement> statements_;
  std::array<std::size_t, 2> results_{};
  std::string listing_;
};

}  // namespace jitkeep::test
