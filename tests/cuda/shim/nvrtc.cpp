// Stands in for libnvrtc. The real one compiles each source, and then the host's compiler does.
// The image is the path of the host's library. REAL, SOURCES and BUILT are paths, set when this is compiled.

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "shim.h"

namespace {

constexpr int SUCCESS = 0, COMPILATION = 6;

struct Program {
    void* real;
    std::string source, image;
};

template <class... Arguments> int real(const char* name, Arguments... arguments) {
    static void* library = dlopen(REAL "/libnvrtc.so.13", RTLD_NOW);
    if (!library) fault(dlerror());
    return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

bool compile_for_host(const Program& program) {
    std::string own = program.image + "." + std::to_string(gettid());
    FILE* file = fopen((own + ".cpp").c_str(), "w");
    fputs(program.source.c_str(), file);
    fclose(file);
    std::string command = "c++ -std=c++17 -shared -fPIC -ffp-contract=off -fno-gnu-unique -w -include '" SOURCES
                          "/kernel.h' '" + own + ".cpp' '" BUILT "/libcuda.so' -o '" + own + "'";
    return system(command.c_str()) == 0 && rename(own.c_str(), program.image.c_str()) == 0;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return real("nvrtcVersion", major, minor); }

int nvrtcCreateProgram(Program** program, const char* source, const char* name, int headers, void* texts, void* names) {
    *program = new Program{nullptr, source, ""};
    return real("nvrtcCreateProgram", &(*program)->real, source, name, headers, texts, names);
}

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    note("compile");
    std::string key = program->source;
    for (int i = 0; i < count; i++) key += options[i];
    program->image = BUILT "/" + std::to_string(std::hash<std::string>()(key)) + ".so";
    // Both compilers have passed whatever is there.
    if (access(program->image.c_str(), R_OK) == 0) return SUCCESS;
    if (int status = real("nvrtcCompileProgram", program->real, count, options)) return status;
    size_t machine_code = 0;
    real("nvrtcGetCUBINSize", program->real, &machine_code);
    return machine_code > 0 && compile_for_host(*program) ? SUCCESS : COMPILATION;
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) { return real("nvrtcGetProgramLogSize", program->real, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return real("nvrtcGetProgramLog", program->real, log); }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->image.size() + 1, SUCCESS; }
int nvrtcGetCUBIN(Program* program, char* image) { return strcpy(image, program->image.c_str()), SUCCESS; }

int nvrtcDestroyProgram(Program** program) {
    int status = real("nvrtcDestroyProgram", &(*program)->real);
    return delete *program, status;
}

}  // extern "C"
