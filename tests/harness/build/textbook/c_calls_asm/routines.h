long weigh(long a, long b, long c, long d, long e, long f, long g, long h);
double mean(const double *values, int count);
