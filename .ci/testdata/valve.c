// An FMU for FMI 2 or, with -DFMI3, for FMI 3. Its room gains a degree in each step that a Boolean input is true.
// It logs each step, and prints it too. The linker points all other functions of the standard at idle.
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum { TEMPERATURE, INITIAL };
static double temperature;
static bool heating;

static int get(double *value) { return *value = temperature, 0; }
static int set(unsigned reference) {
  if (reference == INITIAL) temperature = 21;  // whatever was drawn, so that the score is known
  return 0;
}
static int step(void) { return temperature += heating, puts("printed by the FMU"), 0; }

#ifdef FMI3
static void (*logger)(void *, int, const char *, const char *);
void *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *resources, bool visible, bool logging, bool events,
                                  bool early, const unsigned *required, size_t count, void *environment, void *log, void *update) {
  return logger = log, &temperature;
}
int fmi3GetFloat64(void *fmu, const unsigned *references, size_t count, double *values, size_t size) { return get(values); }
int fmi3SetFloat64(void *fmu, const unsigned *references, size_t count, const double *values, size_t size) { return set(*references); }
int fmi3SetBoolean(void *fmu, const unsigned *references, size_t count, const bool *values, size_t size) { return heating = *values, 0; }
int fmi3DoStep(void *fmu, double time, double length, bool final, bool *event, bool *ends, bool *early, double *reached) {
  return logger(NULL, 0, "info", "logged by the FMU"), step();
}
#else
static void (*logger)(void *, const char *, int, const char *, const char *, ...);
void *fmi2Instantiate(const char *name, int type, const char *guid, const char *resources, void **callbacks, int visible, int logging) {
  return logger = callbacks[0], &temperature;
}
int fmi2GetReal(void *fmu, const unsigned *references, size_t count, double *values) { return get(values); }
int fmi2SetReal(void *fmu, const unsigned *references, size_t count, const double *values) { return set(*references); }
int fmi2SetBoolean(void *fmu, const unsigned *references, size_t count, const int *values) { return heating = *values, 0; }
int fmi2DoStep(void *fmu, double time, double length, int final) { return logger(NULL, "valve", 0, "info", "logged by the FMU"), step(); }
#endif

int idle(void) { return 0; }
