// The base of jitkeep.Jitted. A warm call runs no Python, and bypasses nanobind's dispatch.
#include <array>
#include <utility>
#include <vector>

#include "call_arguments.h"
#include "definitions.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

using detail::Function;
using Positional = std::span<PyObject* const>;

/// Borrowed from a tuple, whose own array the stable ABI hides.
class Members {
 public:
  explicit Members(nb::handle tuple) {
    const Py_ssize_t count = PyTuple_Size(tuple.ptr());
    if (std::cmp_greater(count, few_.size())) many_.resize(count);
    all = {many_.empty() ? few_.data() : many_.data(), static_cast<std::size_t>(count)};
    for (Py_ssize_t i = 0; i < count; ++i) all[i] = PyTuple_GetItem(tuple.ptr(), i);
  }
  Members(const Members&) = delete;
  Members& operator=(const Members&) = delete;
  ~Members() = default;

  std::span<PyObject*> all;

 private:
  std::array<PyObject*, 8> few_{};
  std::vector<PyObject*> many_;
};

/// The `get` of the context variable in which NumPy keeps its errstate, or None if that has moved.
/// Never freed.
nb::handle get_errstate;

/// A hit would ignore the caller's errstate too. Asking NumPy is slow, so only a new one is asked.
void check_errstate() {
  static nb::handle approved;
  if (get_errstate.is_none()) return;
  const std::array if_unset{Py_None};
  nb::object state = checked(PyObject_Vectorcall(get_errstate.ptr(), if_unset.data(), 1, nullptr));
  if (state.is_none() || state.is(approved)) return;
  call_python(nb::module_::import_("jitkeep._tracing.refusals").attr("check_errstate"));
  std::exchange(approved, state.release()).dec_ref();
}

/// One call of a jitted function.
class Request final : public detail::Caller {
 public:
  Request(nb::handle self, Positional positional, nb::handle keywords)
      : self_(self),
        positional_(positional),
        keywords_(keywords),
        arguments_(positional, keywords) {}

  bool has_tensor() const { return arguments_.has_tensor(); }

  nb::object call_in_trace() const { return call_python(self_.attr("_inline"), args(), kwargs()); }

  nb::object call_and_copy_into(nb::handle out) const {
    return call_python(self_.attr("_call_and_copy_into"), out, args(), kwargs());
  }

  /// Has the GIL again when it returns.
  template <auto kRequest>
  auto submit(detail::Delivery* delivery = nullptr) {
    if (has_tensor()) raise(PyExc_TypeError, "only a plain call takes tensors; this takes arrays");
    if (!nb::inst_ready(self_)) raise(PyExc_TypeError, "the function has not been initialised");
    if (delivery != nullptr) check_errstate();
    GilScope gil;
    gil_ = &gil;
    return (nb::inst_ptr<Function>(self_)->*kRequest)({.arguments = arguments_.described(),
                                                       .types = nullptr,
                                                       .tracer = trace,
                                                       .closure = this,
                                                       .destination = {.delivery = delivery},
                                                       .caller = this});
  }

  void before_waiting() override { gil_->release(); }

  /// In the form that the body returned.
  nb::object results(std::vector<Array>& leaves) const {
    const nb::handle rebuild =
        data.value ? PyTuple_GetItem(from_ref(data.value.get()).ptr(), 0) : Py_None;
    if (rebuild.is_none()) return to_python(std::move(leaves.at(0)));
    nb::list all;
    for (Array& leaf : leaves) all.append(to_python(std::move(leaf)));
    return call_python(rebuild, all);
  }

 private:
  static detail::Tensors trace(const void* closure, const Tensor* inputs) {
    auto& request = *const_cast<Request*>(static_cast<const Request*>(closure));
    return request.gil_->with_gil([&] { return request.run_body(inputs); });
  }

  detail::Tensors run_body(const Tensor* inputs) {
    const nb::list arrays = arguments_.arrays();
    nb::list values;
    for (const Tensor& input : std::span(inputs, arrays.size())) values.append(Tensor(input));
    const nb::object traced = call_python(self_.attr("_trace"), args(), kwargs(), arrays, values);

    const nb::object rebuild = traced[1];
    const nb::list tokens = arguments_.tokens();
    detail::Tensors outputs;
    for (const nb::handle output : traced[0]) outputs.leaves.push_back(nb::cast<Tensor>(output));
    // In place of the sizes of vectors, so that a later trace of another form is noticed.
    if (!rebuild.is_none()) outputs.sizes = {static_cast<std::size_t>(nb::hash(traced[2]))};
    if (!rebuild.is_none() || !tokens.empty()) {
      constexpr std::size_t kBytesOfAPart = 400;
      std::size_t size = kBytesOfAPart * (1 + outputs.leaves.size() / 2);
      for (const nb::handle token : tokens) size += nb::cast<std::size_t>(token.attr("size"));
      data = {to_ref(nb::make_tuple(rebuild, tokens)), size};
    }
    return outputs;
  }

  nb::list args() const {
    nb::list all;
    for (const nb::handle object : positional_) all.append(object);
    return all;
  }
  nb::object kwargs() const { return keywords_.is_valid() ? nb::borrow(keywords_) : nb::dict(); }

  nb::handle self_;
  Positional positional_;
  nb::handle keywords_;
  CallArguments arguments_;
  GilScope* gil_ = nullptr;
};

PyObject* as_slot(const auto& action) {
  try {
    return action().release().ptr();
  } catch (const std::exception&) {
    raise_in_python();
    return nullptr;
  }
}

PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) {
  return as_slot([&] {
    const Members positional(args);
    Request request(self, positional.all, kwargs);
    if (request.has_tensor()) return request.call_in_trace();
    detail::Delivery delivery;
    request.submit<&Function::call>(&delivery);
    return request.results(delivery.results.leaves);
  });
}

void write_results(Request& request, nb::handle out) {
  const auto write = [&](std::span<const Array> buffers) {
    detail::Delivery delivery{.buffers = buffers};
    request.submit<&Function::call>(&delivery);
  };
  if (!PyTuple_Check(out.ptr()) && !PyList_Check(out.ptr())) {
    const Borrowed buffer = borrow_buffer(out);
    write({&buffer.array, 1});
    return;
  }
  std::vector<Borrowed> kept;
  std::vector<Array> buffers;
  for (const nb::handle one : out) buffers.push_back(kept.emplace_back(borrow_buffer(one)).array);
  write(buffers);
}

PyObject* call_into(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  return as_slot([&] {
    if (count == 0) raise(PyExc_TypeError, "call_into takes the buffers first");
    const nb::object keywords = names != nullptr ? nb::dict() : nb::object();
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_Size(names); ++i)
      keywords[nb::handle(PyTuple_GetItem(names, i))] = nb::handle(values[count + i]);
    Request request(self, Positional(values, count).subspan(1), keywords);
    try {
      write_results(request, values[0]);
      return nb::borrow(values[0]);
    } catch (const Error&) {
      // A function that checks values has one more result, so the buffers were refused unwritten.
      if (!nb::handle(self).attr("_has_checks").is(Py_True)) throw;
    }
    return request.call_and_copy_into(values[0]);
  });
}

template <auto kRequest>
auto query(nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
  return Request(self, Members(args).all, kwargs).submit<kRequest>();
}

}  // namespace

void define_function(nb::module_& module) {
  const nb::object variable =
      nb::getattr(nb::module_::import_("numpy._core.umath"), "_extobj_contextvar", nb::none());
  get_errstate = nb::getattr(variable, "get", nb::none()).release();

  static auto methods = std::to_array<PyMethodDef>(
      {{"call_into", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_into)),
        METH_FASTCALL | METH_KEYWORDS,
        "call_into($self, out, /, *args, **kwargs)\n--\n\n"
        "Writes the results into `out`, an array or a sequence of them, and returns it."},
       {}});
  const auto slots = std::to_array<PyType_Slot>(
      {{Py_tp_call, reinterpret_cast<void*>(call)}, {Py_tp_methods, methods.data()}, {}});

  nb::class_<Function>(module, "Function", nb::type_slots(slots.data()))
      .def("__init__",
           [](Function* self, nb::handle name) { new (self) Function(to_text(name), nullptr); })
      .def("_warm_up", query<&Function::warm_up>)
      .def("is_ready", query<&Function::is_ready>, "Whether the kernel of this call is in memory.")
      .def("clear", &Function::clear, kWithoutGil, "Removes its kernels from memory.");

  nb::class_<WarmUp>(module, "WarmUp")
      .def("done", &WarmUp::done)
      .def("wait", &WarmUp::wait, kWithoutGil);
}

}  // namespace jitkeep::python
