#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/name_index.hpp"
#include "debugger_stop/inspect/symbols/statements.hpp"
#include "debugger_stop/inspect/values/scope.hpp"
#include "name_lookup.hpp"

namespace debugger_stop {
namespace {

/// Where the first of these files has the variable. The loader binds each use of its name to that one.
std::optional<Address> exported_address(Dwarf_Die variable, const std::vector<LoadedBinary>& files) {
    const std::string_view linked_as = text_of(variable, DW_AT_linkage_name);
    const std::string symbol(linked_as.empty() ? text_of(variable) : linked_as);
    for (const LoadedBinary& file : files) {
        if (const auto found = file.binary->exported(symbol))
            return found->is_thread_local ? std::nullopt : file.exported(symbol);
    }
    return std::nullopt;
}

bool is_no_library(std::string_view /*path*/) { return false; }
bool is_any_file(std::string_view path) { return path.starts_with('/'); }

}  // namespace

NativeScope::NativeScope(const NativeFrame& frame, SourceSpot spot, Bindings& bindings)
    : frame_(frame), spot_(spot), bindings_(bindings) {
    if (const SourcePlace* found = frame.place())
        call_ = &found->calls[std::min<std::size_t>(spot.depth, found->calls.size() - 1)];
}

Scope::Language NativeScope::language() const {
    return call_ != nullptr && is_fortran(call_->entry()) ? Language::fortran : Language::c;
}

Frame NativeScope::place() const {
    return call_ != nullptr ? frame_at(*frame_.file.binary, {frame_.address, spot_}) : Frame();
}

const NativeFrame& NativeScope::frame_for(Binary* binary) const {
    if (binary == nullptr || binary == frame_.file.binary) return frame_;
    if (const auto known = in_other_files_.find(binary); known != in_other_files_.end()) return known->second;
    const std::vector<LoadedBinary> files = frame_.space->program_and(has_users_code);
    const auto file = std::ranges::find(files, binary, &LoadedBinary::binary);
    if (file == files.end()) throw Unavailable("in a library that this rank has not loaded");
    return in_other_files_[binary] = {frame_.space, frame_.memory, frame_.thread_pointer, *file};
}

Value NativeScope::value_of(const Binding& binding, const std::string& name) const {
    const NativeFrame& frame = frame_for(binding.binary);
    const Dwarf_Die entry = binding.entry;
    if (binding.kind == Binding::Kind::enumerator)
        return Object{Type(binding.enumeration, frame), frame.locate(entry)};

    // A program has its own copy of each library variable that it uses.
    std::optional<Address> address;
    if (binding.kind == Binding::Kind::symbol) {
        address = exported_address(entry, frame.space->program_and(is_any_file));
        if (!address) throw Unavailable("only declared in the debug information");
    } else if (binding.binary != nullptr && !frame.file.is_program && attribute_of(entry, DW_AT_external)) {
        address = exported_address(entry, frame.space->program_and(is_no_library));
    }
    const Object object{Type::of(entry, frame), address ? Storage(*address) : frame.locate(entry)};
    return binding.kind == Binding::Kind::member_of_this ? member_of(object, name) : object;
}

const NativeScope* NativeScope::host() const {
    if (host_ || language() != Language::fortran || attribute_of(call_->entry(), DW_AT_external))
        return host_.get();
    const auto as_written = [](Dwarf_Die function) {
        return referent_of(function, DW_AT_abstract_origin).value_or(function);
    };
    for (const NativeFrame* frame = &frame_; frame != nullptr; frame = frame->caller) {
        const SourcePlace* place = frame->file.binary == frame_.file.binary ? frame->place() : nullptr;
        for (std::uint32_t depth = 0; place != nullptr && depth < place->calls.size(); ++depth) {
            if (std::ranges::contains(entries_in(as_written(place->calls[depth].entry())),
                                      as_written(call_->entry()).addr, &Dwarf_Die::addr))
                return (host_ = std::make_unique<NativeScope>(*frame, SourceSpot{depth}, bindings_)).get();
        }
    }
    return nullptr;
}

FoundVariable NativeScope::find(const std::string& name, Reach reach) const {
    if (const NativeScope* lender = host();
        lender != nullptr && !std::ranges::contains(locals(), lower_case(name), &Local::name)) {
        if (FoundVariable found = lender->find(name, Reach::visible)) return found;
    }
    const std::tuple key(call_, name, reach);
    auto known = bindings_.find(key);
    std::optional<Binding> binding =
        known != bindings_.end() ? known->second : look_up(name, reach, frame_, call_);
    // With no place, nothing says which program this is. And a library that has the name may yet be loaded.
    const bool lasts = binding ? binding->kind != Binding::Kind::symbol : reach == Reach::visible;
    if (known == bindings_.end() && call_ != nullptr && lasts) bindings_.emplace(key, binding);
    if (!binding) return {};
    return [this, found = *binding, name] { return value_of(found, name); };
}

std::vector<Scope::Local> NativeScope::locals() const {
    std::vector<Local> all;
    for (const Dwarf_Die& entry : call_ != nullptr ? variables_of(*call_) : std::vector<Dwarf_Die>()) {
        const std::string name(text_of(entry));
        if (is_declaration(entry) || (attribute_of(entry, DW_AT_artificial) && name != "this")) continue;
        all.push_back({name, tag_of(entry) == DW_TAG_formal_parameter,
                       [this, entry] { return value_of({Binding::Kind::variable, entry}, ""); }});
    }
    std::ranges::stable_partition(all, &Local::is_argument);
    return all;
}

std::vector<std::string> NativeScope::names() const {
    std::vector<std::string> all;
    if (call_ == nullptr) {
        for (const LoadedBinary& file : frame_.space->binaries_where(has_users_code))
            all.append_range(file.binary->names().value_names());
        return all;
    }
    for (const Local& local : locals()) all.push_back(local.name);
    if (const auto type = class_of(*call_, frame_); type && type->kind() == Type::Kind::record) {
        for (const RecordPart& part : parts_of(*type)) all.emplace_back(part.name);
    }
    return all;
}

}  // namespace debugger_stop
