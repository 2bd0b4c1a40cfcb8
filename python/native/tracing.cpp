// The front end's operations by name, and its loops and gradients over flat lists.
#include <map>
#include <string>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "arrays.h"
#include "definitions.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

using detail::Tensors;

Operand to_operand(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return *nb::inst_ptr<Tensor>(object);
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  return to_length(object);
}

Slice to_slice(nb::handle object) {
  const auto part = [&](const char* name) -> std::optional<std::int64_t> {
    const nb::object value = object.attr(name);
    if (value.is_none()) return std::nullopt;
    return to_length(value).value();
  };
  return {part("start"), part("stop"), part("step").value_or(1)};
}

/// What a parameter of an operation gets. An Operand borrows from the object.
template <class T>
auto convert(nb::handle object) {
  if constexpr (std::same_as<T, Tensor>) {
    return detail::as_tensor(to_operand(object));
  } else if constexpr (std::same_as<T, Operand>) {
    return to_operand(object);
  } else if constexpr (std::same_as<T, Length>) {
    return to_length(object);
  } else if constexpr (std::same_as<T, std::int64_t>) {
    return to_length(object).value();
  } else if constexpr (std::same_as<T, bool>) {
    return static_cast<bool>(nb::bool_(object));
  } else if constexpr (std::same_as<T, Dims>) {
    return to_dims(object);
  } else if constexpr (std::same_as<T, DType>) {
    return dtype_named(object);
  } else if constexpr (std::same_as<T, Slice>) {
    return to_slice(object);
  } else if constexpr (std::same_as<T, Sliding>) {
    return Sliding{to_dims(object[0]), to_dims(object[1])};
  } else {
    std::vector<typename T::value_type> members;
    for (const nb::handle member : object)
      members.push_back(convert<typename T::value_type>(member));
    return members;
  }
}

using Adapted = std::function<Tensor(const nb::tuple&)>;

/// Naming the parameters picks an overload.
template <class... Parameters>
Adapted adapt(std::type_identity_t<Tensor (*)(Parameters...)> operation) {
  return [operation](const nb::tuple& given) {
    if (given.size() != sizeof...(Parameters)) raise(PyExc_TypeError, "wrong number of operands");
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return operation(convert<std::remove_cvref_t<Parameters>>(given[I])...);
    }(std::index_sequence_for<Parameters...>());
  };
}

std::map<std::string, Adapted> make_operations() {
  using T = const Tensor&;
  using O = const Operand&;
  using D = const Dims&;
  constexpr auto kUnary = adapt<T>;
  constexpr auto kBinary = adapt<O, O>;
  constexpr auto kReduction = adapt<T, D, bool>;
  return {
      {"tensor", adapt<O>(detail::as_tensor)},
      {"negative", kUnary(negative)},
      {"abs", kUnary(abs)},
      {"exp", kUnary(exp)},
      {"log", kUnary(log)},
      {"log1p", kUnary(log1p)},
      {"sqrt", kUnary(sqrt)},
      {"sin", kUnary(sin)},
      {"cos", kUnary(cos)},
      {"tanh", kUnary(tanh)},
      {"sigmoid", kUnary(sigmoid)},
      {"erf", kUnary(erf)},
      {"logical_not", kUnary(logical_not)},
      {"stop_gradient", kUnary(stop_gradient)},
      {"add", kBinary(add)},
      {"subtract", kBinary(subtract)},
      {"multiply", kBinary(multiply)},
      {"divide", kBinary(divide)},
      {"floor_divide", kBinary(floor_divide)},
      {"remainder", kBinary(remainder)},
      {"pow", kBinary(pow)},
      {"minimum", kBinary(minimum)},
      {"maximum", kBinary(maximum)},
      {"equal", kBinary(equal)},
      {"not_equal", kBinary(not_equal)},
      {"less", kBinary(less)},
      {"less_equal", kBinary(less_equal)},
      {"greater", kBinary(greater)},
      {"greater_equal", kBinary(greater_equal)},
      {"logical_and", kBinary(logical_and)},
      {"logical_or", kBinary(logical_or)},
      {"bitwise_and", kBinary(jitkeep::operator&)},
      {"bitwise_or", kBinary(jitkeep::operator|)},
      {"fold_in", kBinary(fold_in)},
      {"sum", kReduction(sum)},
      {"mean", kReduction(mean)},
      {"max", kReduction(max)},
      {"min", kReduction(min)},
      {"logsumexp", kReduction(logsumexp)},
      {"argmax", adapt<T, std::int64_t, bool>(argmax)},
      {"argmin", adapt<T, std::int64_t, bool>(argmin)},
      {"where", adapt<O, O, O>(where)},
      {"astype", adapt<T, DType>(astype)},
      {"matmul", adapt<T, T>(matmul)},
      {"reshape", adapt<T, D>(reshape)},
      {"transpose", adapt<T, D>(transpose)},
      {"softmax", adapt<T, D>(softmax)},
      {"broadcast_to", adapt<O, D>(broadcast_to)},
      {"slice", adapt<T, std::span<const Slice>>(slice)},
      {"concatenate", adapt<std::span<const Tensor>, std::int64_t>(concatenate)},
      {"stack", adapt<std::span<const Tensor>, std::int64_t>(stack)},
      {"iota", adapt<const Length&, DType>(iota)},
      {"take", adapt<T, O, std::int64_t>(take)},
      {"dynamic_slice", adapt<T, std::span<const Operand>, D>(dynamic_slice)},
      {"dynamic_update_slice", adapt<T, T, std::span<const Operand>>(dynamic_update_slice)},
      {"conv2d", adapt<T, T, const Sliding&>(conv2d)},
      {"max_pool", adapt<T, D, const Sliding&>(max_pool)},
      {"avg_pool", adapt<T, D, const Sliding&>(avg_pool)},
      {"random_bits", adapt<O, D>(random_bits)},
      {"random_uniform", adapt<O, D, DType>(random_uniform)},
      {"random_normal", adapt<O, D, DType>(random_normal)},
  };
}

Tensors from_list(nb::handle values) {
  return {.leaves = convert<std::vector<Tensor>>(values), .sizes = {}};
}

nb::list to_list(const Tensors& tensors) {
  nb::list values;
  for (const Tensor& tensor : tensors.leaves) values.append(Tensor(tensor));
  return values;
}

nb::tuple to_lists(const std::pair<Tensors, Tensors>& both) {
  return nb::make_tuple(to_list(both.first), to_list(both.second));
}

detail::Transform as_transform(nb::handle function) {
  return
      [function](const Tensors& given) { return from_list(call_python(function, to_list(given))); };
}

nb::object from_length(const Length& length) {
  return length.is_dynamic() ? nb::cast(Length(length)) : nb::int_(length.value());
}

void define_length(nb::module_& module) {
  const nb::class_<Length> dynamic_length(module, "Length");
  module.def("combine_lengths", [](nb::handle a, nb::handle sign, nb::handle b) {
    const Length x = to_length(a);
    const Length y = to_length(b);
    const std::string operation = to_text(sign);
    return from_length(operation == "+" ? x + y : operation == "-" ? x - y : x * y);
  });
}

void define_transforms(nb::module_& module) {
  module.def("fori_loop", [](nb::handle lo, nb::handle hi, nb::handle init, nb::handle body) {
    return to_list(detail::trace_fori_loop(to_operand(lo), to_operand(hi), from_list(init),
                                           [&](const Tensor& index, const Tensors& carry) {
                                             return from_list(
                                                 call_python(body, Tensor(index), to_list(carry)));
                                           }));
  });
  module.def("while_loop", [](nb::handle condition, nb::handle body, nb::handle init) {
    return to_list(
        detail::trace_while_loop(as_transform(condition), as_transform(body), from_list(init)));
  });
  module.def("scan", [](nb::handle body, nb::handle init, nb::handle xs, bool reverse) {
    const auto step = [&](const Tensors& carry, const Tensors& x) {
      const nb::object both = call_python(body, to_list(carry), to_list(x));
      return std::pair(from_list(both[0]), from_list(both[1]));
    };
    return to_lists(detail::trace_scan(step, from_list(init), from_list(xs), reverse));
  });
  module.def("cond", [](nb::handle predicate, nb::handle if_true, nb::handle if_false) {
    return to_list(detail::trace_cond(
        to_operand(predicate), [&] { return from_list(call_python(if_true)); },
        [&] { return from_list(call_python(if_false)); }));
  });
  module.def("gradient", [](nb::handle function, nb::handle point) {
    return to_lists(detail::trace_gradient(as_transform(function), from_list(point)));
  });
}

}  // namespace

void define_tracing(nb::module_& module) {
  define_length(module);
  define_transforms(module);
  nb::class_<Tensor>(module, "Value")
      .def("dtype", [](const Tensor& tensor) { return numpy_name_of(tensor.dtype()); })
      .def("shape", [](const Tensor& tensor) {
        nb::list lengths;
        for (std::int64_t axis = 0; std::cmp_less(axis, tensor.rank()); ++axis)
          lengths.append(from_length(tensor.length(axis)));
        return lengths;
      });
  module.def("apply", [](nb::handle name, const nb::tuple& operands) {
    static const auto& operations = *new auto(make_operations());
    return operations.at(to_text(name))(operands);
  });
  module.def("constant", [](nb::handle object) {
    const Borrowed given =
        nb::isinstance<DynamicArgument>(object)
            ? Borrowed{nb::cast<const DynamicArgument&>(object).array.array(), {}}
            : borrow(object);
    // A borrowed array on a GPU counts as owned, so `constant` would not copy it.
    return constant(given.array.device() ? given.array.copy() : given.array);
  });
}

}  // namespace jitkeep::python
