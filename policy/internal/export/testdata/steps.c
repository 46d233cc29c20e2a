// Runs the C export named by HEADER, whose numbers are REAL, through one episode: from raw doubles to raw doubles.
// WITH_STATUS adds the input's status and the step's result to each step's actions.
#include <stdio.h>

#include HEADER

int main(void) {
    double wide[POLICY_INPUTS];
    REAL input[POLICY_INPUTS], action[POLICY_ACTIONS];
#ifdef POLICY_MEMORY
    policy_state state;
    policy_start(&state);
#endif
    while (fread(wide, sizeof wide, 1, stdin) == 1) {
        for (int i = 0; i < POLICY_INPUTS; i++) {
            input[i] = (REAL)wide[i];
        }
#ifdef POLICY_MEMORY
        const int safe = policy_step(&state, input, action);
#else
        const int safe = policy(input, action);
#endif
        for (int i = 0; i < POLICY_ACTIONS; i++) {
            const double value = (double)action[i];
            fwrite(&value, sizeof value, 1, stdout);
        }
#ifdef WITH_STATUS
        const double flags[] = {policy_status(input), safe};
        fwrite(flags, sizeof flags, 1, stdout);
#else
        (void)safe;
#endif
    }
    return 0;
}
