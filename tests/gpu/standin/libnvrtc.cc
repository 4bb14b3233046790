// NVIDIA's own NVRTC, which this library is linked to, but for its result: once that has made a cubin, the caller
// gets the source in its place, for the stand-in driver to run.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

static std::mutex mutex;
static std::map<nvrtcProgram, std::string> sources;

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int count, const char *const *headers, const char *const *names) {
  const nvrtcResult result = REAL(nvrtcCreateProgram)(program, source, name, count, headers, names);
  std::lock_guard<std::mutex> lock(mutex);
  sources[*program] = source;
  return result;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
  if (const nvrtcResult failure = REAL(nvrtcGetCUBINSize)(program, size)) return failure;
  if (*size == 0) return NVRTC_ERROR_INVALID_PROGRAM;  // it was compiled for a virtual architecture
  std::lock_guard<std::mutex> lock(mutex);
  *size = sources[program].size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) {
  std::lock_guard<std::mutex> lock(mutex);
  strcpy(cubin, sources[program].c_str());
  return NVRTC_SUCCESS;
}
