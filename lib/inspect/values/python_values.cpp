#include "python_values.hpp"

#include <bit>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// The first field after an object's header: a float's value, or a container's size.
Address first_field(PythonValue value) { return value.objects->field(value.address, 16); }

const std::string& type_name(PythonValue value) {
    return value.objects->name_of_type(value.objects->type_of(value.address));
}

bool is_a(PythonValue value, std::string_view type) { return value.objects->is_a(value.address, type); }

}  // namespace

Value plain_python_value(PythonValue value) {
    PythonObjects& objects = *value.objects;
    if (const auto whole = objects.integer(value.address))
        return is_a(value, "bool") ? Number(*whole != 0) : Number(Whole{*whole});
    if (is_a(value, "float")) return Number(std::bit_cast<double>(first_field(value)));
    if (is_a(value, "str"))
        return String{objects.text(value.address, String::longest).substr(0, String::longest),
                      first_field(value)};
    return value;
}

PythonValue python_attribute(PythonValue object, std::string_view name) {
    PythonObjects& objects = *object.objects;
    Address found = objects.attribute(object.address, name);
    for (const std::string_view table : {"_parameters", "_buffers", "_modules"}) {
        if (const Address parts = found == 0 ? objects.attribute(object.address, table) : 0;
            parts != 0 && is_a({&objects, parts}, "dict"))
            found = objects.item(parts, name);
    }
    if (found == 0) found = objects.class_attribute(object.address, name);
    if (found != 0 && is_one_of(type_name({&objects, found}), "property getset_descriptor member_descriptor"))
        throw Error("{} is a property or a slot, and no code is run to get it", name);
    if (found != 0) return {&objects, found};

    std::vector<std::string> names;
    for (const auto& [key, value] : objects.attributes(object.address)) names.push_back(objects.text(key));
    throw Error("the {} has no attribute {} that can be read{}", type_name(object), name,
                suggestion(name, names));
}

PythonValue python_item(PythonValue container, const Value& key) {
    PythonObjects& objects = *container.objects;
    const auto* number = std::get_if<Number>(&key);
    const Whole* index = number != nullptr ? std::get_if<Whole>(number) : nullptr;
    const auto* text = std::get_if<String>(&key);
    if (is_a(container, "dict") && (index != nullptr || text != nullptr)) {
        for (const auto& [candidate, value] : objects.items(container.address)) {
            if (text != nullptr ? is_a({&objects, candidate}, "str") && objects.text(candidate) == text->start
                                : objects.integer(candidate) == *index)
                return {&objects, value};
        }
        throw Unavailable("not in the dict");
    }
    if (index == nullptr || (!is_a(container, "list") && !is_a(container, "tuple")))
        throw Error("only an item of a list, a tuple or a dict can be read, and this is a {}",
                    type_name(container));
    const Whole size = first_field(container);
    if (*index >= size || *index < -size)
        throw Unavailable("out of bounds: the {} has {}", type_name(container),
                          counted(first_field(container), "item"));
    return {&objects,
            objects.member(container.address, static_cast<std::size_t>(*index < 0 ? *index + size : *index))};
}

std::size_t python_length(PythonValue container) {
    if (!is_a(container, "list") && !is_a(container, "tuple") && !is_a(container, "dict"))
        throw Error("the length of a {} cannot be read", type_name(container));
    return first_field(container);
}

}  // namespace debugger_stop
