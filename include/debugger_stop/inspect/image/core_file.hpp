#pragma once

#include <map>
#include <memory>
#include <optional>

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

/// A process as an ELF core file has saved it. Its programs and libraries are read from this host, where they
/// are still the same.
class CoreFile final : public ProcessImage {
public:
    /// Throws if the file is no core of this kind of processor.
    explicit CoreFile(const std::string& path);

    std::string resolve(std::string_view path) const override { return std::string(path); }
    bool is_trusted() const override { return false; }
    std::string read(Address address, std::size_t size) const override;

    pid_t main_thread() const override { return process_; }
    std::vector<pid_t> threads() const override;

    /// The one that has failed, if any has.
    pid_t first_thread() const { return first_thread_; }

    std::string with_registers(pid_t thread, const UseRegisters& use) const override;

private:
    /// Memory that the file has the contents of.
    struct Segment {
        Address end = 0;
        std::optional<std::uint64_t> offset;  ///< Nothing for memory that was never touched.
    };

    std::string read_part(Address address, std::size_t size) const;
    void read_note(unsigned type, std::string_view note);
    void read_file_list(std::string_view note);
    void add_segment(Address start, Address end, unsigned flags);

    Fd file_;
    pid_t process_ = 0;
    pid_t first_thread_ = 0;
    pid_t last_thread_ = 0;
    std::map<pid_t, Registers> threads_;
    std::map<Address, Segment> segments_;
    std::string paths_;
    mutable std::map<std::string_view, Fd> mapped_files_;  ///< No descriptor for one that has changed.
    std::map<Address, Address> auxiliary_values_;
};

}  // namespace debugger_stop
