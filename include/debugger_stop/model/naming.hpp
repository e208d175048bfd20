#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

struct FileAddresses {
    std::string path;
    std::string identity;
    std::vector<Address> addresses;
    WIRE_FIELDS(path, identity, addresses)
};

struct AddressNames {
    Address address = 0;
    std::vector<Frame> frames;  ///< The function, and then each call that is inlined there.
    WIRE_FIELDS(address, frames)
};

/// The answer to FileAddresses.
struct FileNames {
    std::string path;
    std::string identity;
    std::vector<AddressNames> names;
    bool is_complete = true;  ///< False if the reader lacks symbols or DWARF, which another host may have.
    std::string problem;      ///< Why the file could not be read.
    WIRE_FIELDS(path, identity, names, is_complete, problem)
};

struct CodeNames {
    std::vector<FileNames> files;
    WIRE_FIELDS(files)
};

/// A file whose frames show only their addresses.
struct UnreadFile {
    std::string path;
    std::string reason;
    WIRE_FIELDS(path, reason)
};

/// Has each distinct file of a job read by one process, however many nodes have frames in it. Nodes give
/// addresses in files. This decides who is to name them, and puts the names in their place.
class Naming {
public:
    /// The caller's number for a process that can read files.
    using Reader = std::size_t;

    /// `first_choice` is asked first for every file, although it may not have it.
    explicit Naming(std::optional<Reader> first_choice = {}) : first_choice_(first_choice) {}

    /// `reader` has the files of these frames.
    void want(std::span<const Frame> frames, Reader reader);

    /// What is to be asked now. A file comes again only with new addresses, or for another reader.
    std::map<Reader, std::vector<FileAddresses>> take_questions();
    /// Call learn() or lose() for each reader that was asked.
    void learn(Reader reader, const CodeNames& answer);
    void lose(Reader reader, const std::string& reason);
    bool awaits_answers() const;

    /// With the names that are known by now. `full` keeps the wrappers that libc has round a system call.
    std::vector<Frame> named(std::span<const Frame> stack) const;
    StackSet named(const StackSet& set, bool full = false) const;
    std::vector<UnreadFile> unread_files() const;

private:
    struct File {
        std::deque<Reader> readers;  ///< The first is the one to ask.
        std::set<Address> unasked;
        std::set<Address> asked;
        std::map<Address, std::vector<Frame>> names;
        bool a_node_has_dwarf = false;
        std::string problem = "its node did not answer in time";

        bool is_asked_of(Reader reader) const { return !asked.empty() && readers.front() == reader; }
        void try_next_reader();
    };

    std::vector<Frame> names_of(const Frame& frame) const;

    std::optional<Reader> first_choice_;
    std::map<std::pair<std::string, std::string>, File> files_;  ///< By path and identity.
};

}  // namespace debugger_stop
