/* Floating-point flags, modes and signals, as a C program meets them. */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <xmmintrin.h>

static volatile double zero, one = 1, three = 3, huge = DBL_MAX, tiny = DBL_MIN, result;
static volatile long double long_zero, long_three = 3, long_huge = LDBL_MAX, long_result;
static sigjmp_buf escape;
static volatile int resumes;

static void on_signal(int number, siginfo_t *info, void *pointer) {
    ucontext_t *context = pointer;
    fpregset_t saved = context->uc_mcontext.fpregs;
    printf(" signal %d, code %d, trap %lld, at %p, mxcsr %04x, status %04x;", number, info->si_code,
           context->uc_mcontext.gregs[REG_TRAPNO], info->si_addr, saved->mxcsr & ~2,
           saved->swd & 0xB8FD);
    if (!resumes)
        siglongjmp(escape, 1);
    saved->mxcsr |= _MM_MASK_MASK;
    saved->cwd |= 0x3F;
}

#define TRY(work)                                                                                  \
    do {                                                                                           \
        printf("%s:", #work);                                                                      \
        fesetenv(FE_DFL_ENV);                                                                      \
        feenableexcept(unmasked);                                                                  \
        if (!sigsetjmp(escape, 1)) {                                                               \
            work;                                                                                  \
            __asm__ volatile("fwait");                                                             \
            int raised = fetestexcept(FE_ALL_EXCEPT);                                              \
            fesetenv(FE_DFL_ENV);                                                                  \
            printf(" flags %02x, %a %La", raised, result, long_result);                            \
        }                                                                                          \
        puts("");                                                                                  \
    } while (0)

static void try_all(int unmasked) {
    printf("unmasked %02x, resuming %d\n", unmasked, resumes);
    TRY(result = one / zero);
    TRY(result = zero / zero);
    TRY(result = one / three);
    TRY(result = huge * three);
    TRY(result = tiny / three);
    TRY(result = tiny / 2);
    TRY(result = (int)huge);
    TRY(result = fma(huge, three, one));
    TRY(result = floor(one / 4));
    TRY(result = log(zero));
    TRY(result = sqrt(-three));
    TRY(result = exp(huge));
    TRY(long_result = long_three / long_zero);
    TRY(long_result = 1 / long_three);
    TRY(long_result = long_huge * long_three);
    TRY(long_result = logl(long_zero));
    TRY(long_result = floorl(long_three / 2));
    TRY(long_result = fmodl(1e18L + long_three + 4, 10));
    TRY(feraiseexcept(FE_OVERFLOW));
}

int main(void) {
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, 0);
    int masks[] = {0, FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW, FE_UNDERFLOW, FE_ALL_EXCEPT};
    for (int i = 0; i < 8; i++) {
        resumes = i / 4;
        try_all(masks[i % 4]);
    }
    fesetenv(FE_DFL_ENV);
    _mm_setcsr(_mm_getcsr() | 0x8040);
    volatile float echo = 1;
    int steps = 0;
    for (; echo != 0; steps++)
        echo *= 0.75f;
    printf("flushed after %d steps, mxcsr %04x\n", steps, _mm_getcsr() & ~2);
}
