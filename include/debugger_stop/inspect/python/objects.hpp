#pragma once

#include <generator>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/inspect/image/memory_copy.hpp"
#include "debugger_stop/inspect/python/layout.hpp"
#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// Reads Python's objects from another process. Each is known by its address there, and 0 is none.
///
/// It remembers what it has read, so one serves for one moment. Each function checks the type of its object,
/// and throws if memory does not hold what it should.
class PythonObjects {
public:
    using Item = std::pair<Address, Address>;

    PythonObjects(const ProcessImage& image, const PythonLayout& layout)
        : image_(&image), layout_(&layout), memory_(image) {}

    const PythonLayout& layout() const { return *layout_; }

    Address word(Address address, std::size_t size = sizeof(Address));
    std::int32_t int_at(Address address) { return static_cast<std::int32_t>(word(address, 4)); }
    /// The object that a slot of a frame refers to. From 3.14 the lowest bits there are a tag.
    Address referent(Address slot) { return word(slot) & ~Address{3}; }

    /// Where an object has the field that PythonLayout gives.
    Address place_of(Address object, Address field) const { return object + layout_->header - 16 + field; }
    Address field(Address object, Address field) { return word(place_of(object, field)); }

    Address type_of(Address object) { return field(object, 8); }
    const std::string& name_of_type(Address type) { return type_at(type).name; }
    /// Whether the object's class, or one of its first bases, has this name.
    bool is_a(Address object, std::string_view name);

    /// A str, in UTF-8, cut after `limit` characters.
    std::string text(Address object, std::size_t limit = 4096);
    /// Nothing unless it is an int of at most 60 bits.
    std::optional<std::int64_t> integer(Address object);
    /// Of a tuple or a list, at most `limit`.
    std::vector<Address> members(Address object, std::size_t limit = 1 << 16);
    Address member(Address object, std::size_t index);

    /// An exception's.
    Address arguments(Address exception) { return field(exception, 24); }
    std::vector<Item> items(Address dict);

    /// By a key that is an ASCII str.
    Address item(Address dict, std::string_view key) { return value_for(items(dict), key); }
    /// Those that the instance itself has.
    std::vector<Item> attributes(Address object);
    Address attribute(Address object, std::string_view name) { return value_for(attributes(object), name); }

    /// One that its class has, or one of that one's first bases.
    Address class_attribute(Address object, std::string_view name);

    /// As repr() gives a str, a number, None, an exception, or a tuple or list of them. Any other object is
    /// "<its type>".
    std::string describe(Address object, int depth = 0);

    /// The frame that runs the instruction `offset` bytes into a code object.
    Frame frame_at(Address code, std::int64_t offset);

private:
    struct Type {
        std::string name;
        Address flags = 0;
    };

    struct Code {
        Frame frame;  ///< With its first line.
        std::string lines;
    };

    const Type& type_at(Address type);
    /// Its own, and then the bases of that.
    std::generator<Address> types_of(Address object);
    bool has_flag(Address object, Address flag) { return (type_at(type_of(object)).flags & flag) != 0; }
    std::string_view bytes_at(Address address, std::size_t size);
    std::vector<Item> items_of_keys(Address keys, Address values);
    Address value_for(const std::vector<Item>& items, std::string_view key) const;

    const ProcessImage* image_;
    const PythonLayout* layout_;
    MemoryCopy memory_;
    std::map<Address, Type> types_;
    std::map<Address, Code> codes_;
};

}  // namespace debugger_stop
