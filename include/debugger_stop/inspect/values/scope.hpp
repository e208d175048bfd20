#pragma once

#include <functional>
#include <map>
#include <memory>

#include "debugger_stop/inspect/python/python_process.hpp"
#include "debugger_stop/inspect/values/value.hpp"
#include "debugger_stop/os/arrival_mark.hpp"

namespace debugger_stop {

/// A variable that has been found, and is yet to be read.
using FoundVariable = std::function<Value()>;

/// One frame as its source has it: a function, a call that is inlined in one, or a frame of Python's.
class Scope {
public:
    enum class Language : std::uint8_t { c, fortran, python };
    enum class Reach : std::uint8_t {
        visible,        ///< As the language has it.
        whole_program,  ///< Also the variables of other files, namespaces and modules.
    };
    struct Local {
        std::string name;
        bool is_argument = false;
        FoundVariable variable;
    };

    virtual ~Scope() = default;

    virtual Language language() const = 0;

    /// Empty for the scope of no frame.
    virtual Frame place() const = 0;

    /// Empty if it has none of that name.
    virtual FoundVariable find(const std::string& name, Reach reach) const = 0;

    /// Arguments first. A variable that another one hides is left out.
    virtual std::vector<Local> locals() const = 0;

    /// That a misspelt name may have been meant for.
    virtual std::vector<std::string> names() const = 0;
};

class PythonScope final : public Scope {
public:
    PythonScope(PythonObjects& objects, const PythonStack& stack, std::size_t index)
        : objects_(objects), frame_(stack.frames[index]), scope_(stack.scopes[index]) {}

    Language language() const override { return Language::python; }
    Frame place() const override { return frame_; }
    FoundVariable find(const std::string& name, Reach reach) const override;
    std::vector<Local> locals() const override;
    std::vector<std::string> names() const override;

private:
    PythonObjects& objects_;
    const Frame& frame_;
    PythonStack::Scope scope_;
};

/// What a name means at one place in the code, which is the same in every process.
struct Binding {
    enum class Kind : std::uint8_t {
        variable,
        member_of_this,  ///< `entry` is `this`.
        enumerator,
        symbol,  ///< `entry` only declares it. It is in a library with no debug information.
    };
    Kind kind = Kind::variable;
    Dwarf_Die entry{};
    Dwarf_Die enumeration{};
    Binary* binary = nullptr;  ///< That has it, unless it is the frame's own variable.
};

/// By the place, the name and the reach. It must not outlast the DWARF of the binaries.
using Bindings = std::map<std::tuple<const SourceCall*, std::string, Scope::Reach>, std::optional<Binding>>;

class NativeScope final : public Scope {
public:
    /// A frame with no place has only the whole program's variables.
    NativeScope(const NativeFrame& frame, SourceSpot spot, Bindings& bindings);

    Language language() const override;
    Frame place() const override;
    FoundVariable find(const std::string& name, Reach reach) const override;
    std::vector<Local> locals() const override;
    std::vector<std::string> names() const override;

private:
    Value value_of(const Binding& binding, const std::string& name) const;
    const NativeFrame& frame_for(Binary* binary) const;

    /// Of the procedure that contains this Fortran procedure, and lends it its variables. Null for any other.
    const NativeScope* host() const;

    const NativeFrame& frame_;
    SourceSpot spot_;
    const SourceCall* call_ = nullptr;
    Bindings& bindings_;
    mutable std::map<Binary*, NativeFrame> in_other_files_;
    mutable std::unique_ptr<NativeScope> host_;
};

}  // namespace debugger_stop
