// Runs the C export named by HEADER for the tests, from raw doubles to raw doubles.
#include <stdio.h>

#include HEADER
#include HEADER

int main(void) {
    double input[POLICY_INPUTS], action[POLICY_ACTIONS];
    while (fread(input, sizeof input, 1, stdin) == 1) {
        policy(input, action);
        fwrite(action, sizeof action, 1, stdout);
    }
    return 0;
}
