/* The loops of caller.c, as a shared library. */

/* Bound by the latency of its multiplications and additions. */
double horner(long n, const double *coefficients, double x) {
    double sum = 0;
    for (long i = 0; i < n; i++) sum = sum * x + coefficients[i];
    return sum;
}

/* Bound by memory, at addresses that it must load first. */
void scatter(long n, double *to, const int *places, double value) {
    for (long i = 0; i < n; i++) to[places[i]] += value;
}
