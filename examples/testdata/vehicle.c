// Simulates vehicle.toml apart from dpgpd, with none of the controller's logic. It reads the cycle from standard
// input, and prints the mean and the standard error of the objective, and then of the budget.
#include <stdio.h>
#include <stdlib.h>

#include "policy.h"

enum { SECONDS = 1200, HORIZON = 120, EPISODES = 4000 };

static double uniform(double low, double high) { return low + (high - low) * (rand() + 0.5) / (RAND_MAX + 1.0); }

static double drag(double speed) {
    static const double speeds[] = {0, 5, 10, 20, 30}, forces[] = {0.15, 0.17, 0.22, 0.42, 0.75};
    int i = 1;
    speed = fmin(fmax(speed, 0), 30);
    while (speed > speeds[i]) {
        i++;
    }
    return forces[i - 1] + (forces[i] - forces[i - 1]) * (speed - speeds[i - 1]) / (speeds[i] - speeds[i - 1]);
}

int main(void) {
    double cycle[SECONDS], sums[2] = {0}, squares[2] = {0};
    for (int i = 0; i < SECONDS; i++) {
        if (scanf(i == 0 ? "%*s %*d,%lf" : "%*d,%lf", &cycle[i]) != 1) {
            return 1;
        }
    }
    for (int episode = 0; episode < EPISODES; episode++) {
        const double *now = cycle + (int)uniform(0, SECONDS - HORIZON - 4);
        const double mass = uniform(1.2, 1.8), slope = uniform(-0.02, 0.02);
        double speed = *now, traction = drag(speed), scores[2] = {0};
        policy_state state;
        policy_start(&state);
        for (int t = 0; t < HORIZON; t++, now++) {
            const REAL input[POLICY_INPUTS] = {speed, traction, *now - speed, now[1] - *now, now[2] - *now, now[3] - *now, now[4] - *now};
            REAL demand;
            policy_step(&state, input, &demand);
            const double change = (demand - traction) / 2;
            scores[0] += pow(*now - speed, 2) / HORIZON;
            scores[1] += change * change / HORIZON;
            traction += change;
            speed += (traction - drag(speed)) / mass - 9.81 * slope;
        }
        for (int i = 0; i < 2; i++) {
            sums[i] += scores[i] / EPISODES;
            squares[i] += scores[i] * scores[i] / EPISODES;
        }
    }
    for (int i = 0; i < 2; i++) {
        printf("%.9g %.9g\n", sums[i], sqrt((squares[i] - sums[i] * sums[i]) / EPISODES));
    }
    return 0;
}
