// Python's own objects in the memory tier, and bytes in the other tiers.
#include <chrono>

#include <jitkeep/detail/adapter.h>

#include "definitions.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

using detail::Adapter;
using detail::ObjectRecipe;
using detail::ObjectTable;

/// Of a jitkeep._entries.Key.
detail::ObjectKey to_key(nb::handle key) {
  const std::string kind = to_text(key.attr("kind"));
  const std::string content = to_text(key.attr("content"));
  detail::ObjectKey made{.content = {{"foreign", kind}, {"content", content}},
                         .variant = to_named_texts(key.attr("variant")),
                         .function = to_text(key.attr("function")),
                         .signature = to_text(attribute(key, "signature")),
                         .request = to_named_texts(attribute(key, "request")),
                         .hints = to_named_texts(key.attr("hints"))};
  const nb::bytes digest = to_bytes(detail::digest(content).view().substr(0, 6));
  made.request.emplace_back("kind", kind);
  made.hints.emplace_back("captures or code", to_text(digest.attr("hex")()));
  return made;
}

ObjectRecipe::Value to_value(const nb::object& sized) {
  const auto bytes = nb::cast<std::size_t>(sized[1]);
  return {to_ref(sized[0], bytes), bytes};
}

ObjectRecipe::Serialized to_serialized(const nb::object& object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {{bytes.c_str(), bytes.size()}, to_ref(bytes, bytes.size())};
}

/// Of a jitkeep._entries.Recipe.
ObjectRecipe to_recipe(nb::handle given, GilScope& gil) {
  ObjectRecipe recipe{.key = to_key(given.attr("key"))};
  recipe.build = [given, &gil] {
    return gil.with_gil([&] { return to_value(call_python(given.attr("build"))); });
  };
  if (given.attr("serialize").is_none()) return recipe;
  recipe.serialize = [given, &gil](const void* object) {
    return gil.with_gil([&] {
      const nb::object bytes = call_python(given.attr("serialize"), from_ref(object));
      return bytes.is_none() ? std::nullopt : std::optional(to_serialized(bytes));
    });
  };
  recipe.deserialize = [given, &gil](ObjectRecipe::Serialized stored) {
    return gil.with_gil([&] {
      const nb::bytes bytes = to_bytes(stored.view);
      stored = {};  // Or the value would be a third copy.
      return to_value(call_python(given.attr("deserialize"), bytes));
    });
  };
  return recipe;
}

struct Search {
  ObjectTable::Probe probe;  ///< Where it is, or else the first free one.
  nb::object found;          ///< The object and the signature's extra, or None.
};

Search search(const ObjectTable& table, nb::handle signature) {
  ObjectTable::Probe probe{static_cast<std::uint64_t>(nb::hash(signature)), 0};
  for (; const auto known = table.find(probe); ++probe.attempt) {
    const nb::handle data = from_ref(known->data.get());
    if (data[0].equal(signature))
      return {probe, nb::make_tuple(from_ref(known->object.get()), data[1])};
  }
  return {probe, nb::none()};
}

nb::object install(const ObjectTable& table, nb::handle signature, nb::handle extra,
                   std::size_t bytes, nb::handle recipe) {
  GilScope gil;
  const ObjectTable::Probe probe = search(table, signature).probe;
  const ObjectRecipe made = to_recipe(recipe, gil);
  detail::SignatureData data{to_ref(nb::make_tuple(signature, extra), bytes), bytes};
  gil.release();
  const PyRef object = table.install(probe, std::move(data), made);
  gil.acquire();
  return nb::borrow(from_ref(object.get()));
}

nb::tuple obtain(const Adapter& adapter, nb::handle given) {
  GilScope gil;
  ObjectRecipe recipe = to_recipe(given, gil);
  recipe.instance = to_text(given.attr("instance"));
  recipe.print_ir = [&] {
    return gil.with_gil([&] { return to_text(call_python(given.attr("print_ir"))); });
  };
  const std::string callback = to_text(given.attr("callback"));
  const bool is_reload = nb::cast<bool>(given.attr("is_reload"));
  gil.release();
  const Adapter::Obtained obtained = adapter.obtain(recipe, callback, is_reload);
  gil.acquire();
  return nb::make_tuple(from_ref(obtained.object.get()), obtained.key);
}

void define_adapter(nb::module_& module) {
  nb::class_<Digest>(module, "Digest").doc() = "The key of an entry in memory.";
  nb::class_<Adapter>(module, "Adapter")
      .def("__init__", [](Adapter* self, nb::handle name) { new (self) Adapter(to_text(name)); })
      .def("obtain", obtain)
      .def("touch", &Adapter::touch)
      .def("erase", &Adapter::erase)
      .def("expect", &Adapter::expect)
      .def("limit", &Adapter::limit)
      .def("reserve", [](const Adapter& adapter,
                         std::size_t bytes) { without_gil([&] { adapter.reserve(bytes); }); })
      .def("shrink", [](const Adapter& adapter) { without_gil([&] { adapter.shrink(); }); })
      .def("clear", [](const Adapter& adapter) { without_gil([&] { adapter.clear(); }); });
  module.def("warn", [](nb::handle message) { detail::warn(to_text(message)); });
  module.def("summary", [] { return to_str(without_gil(detail::summary)); });
}

void define_blobs(nb::module_& module) {
  module.def("get_blob", [](nb::handle key) -> nb::object {
    const auto bytes = without_gil([made = to_key(key)] { return detail::get_blob(made); });
    return bytes ? nb::object(to_bytes(*bytes)) : nb::none();
  });
  module.def("put_blob", [](nb::handle key, const nb::bytes& bytes, std::int64_t compile_ns) {
    without_gil(
        [made = to_key(key), view = std::string_view(bytes.c_str(), bytes.size()), compile_ns] {
          detail::put_blob(made, view, std::chrono::nanoseconds(compile_ns));
        });
  });
  module.def("erase_blob", [](nb::handle key) {
    return without_gil([made = to_key(key)] { return detail::erase_blob(made); });
  });
  module.def("count_blobs", [](nb::handle kind) {
    return without_gil([text = to_text(kind)] { return detail::count_blobs(text); });
  });
  module.def("erase_blobs", [](nb::handle kind) {
    without_gil([text = to_text(kind)] { detail::erase_blobs(text); });
  });
}

}  // namespace

void define_entries(nb::module_& module) {
  define_adapter(module);
  define_blobs(module);
  nb::class_<ObjectTable>(module, "Table")
      .def("__init__",
           [](ObjectTable* self, nb::handle name) { new (self) ObjectTable(to_text(name)); })
      .def("find", [](const ObjectTable& table,
                      nb::handle signature) { return search(table, signature).found; })
      .def("install", install, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("clear", [](const ObjectTable& table) { without_gil([&] { table.clear(); }); });
}

}  // namespace jitkeep::python
