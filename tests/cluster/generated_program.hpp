// Programs with random types and values, for comparing sdebug with gdb.
#pragma once

#include <string>
#include <vector>

namespace debugger_stop::testing {

struct GeneratedProgram {
    struct Question {
        std::string expression;
        int frame = 0;        ///< In which gdb is to be asked, from the innermost.
        std::string for_gdb;  ///< Where that needs other words.
    };

    /// The line to stop at ends in the comment `stop`. Its function is called by an inlined one, and that by
    /// a third.
    std::string source;
    std::vector<Question> questions;
};

GeneratedProgram generate_c(unsigned seed, bool is_cxx);
GeneratedProgram generate_fortran(unsigned seed);

}  // namespace debugger_stop::testing
