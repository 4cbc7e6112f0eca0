/* Prints the result of each system call in the family that its argument names. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define BAD ((void *)8)
#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)
#define SHOW(value) show(#value, (long)(value))
#define RAW(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#define CALL(name, ...) show(#name "(" #__VA_ARGS__ ")", syscall(SYS_##name __VA_OPT__(,) __VA_ARGS__))

static char text[70000];
static struct stat st;
static struct timespec brief = {0, 2000000};

static long show(const char *what, long value) {
    printf("%s = %ld\n", what, value == -1 ? -errno : value);
    return value;
}

static void files(void) {
    CALL(umask, 027); CALL(open, "f", O_RDONLY); CALL(open, "", O_RDONLY); CALL(open, BAD, 0);
    long f = CALL(open, "f", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    CALL(open, "f", O_RDWR | O_CREAT | O_EXCL, 0666); CALL(open, "f/", 0); CALL(open, "f/x", 0);
    CALL(open, "f", O_DIRECTORY); CALL(open, ".", O_WRONLY); CALL(open, "no/../f", 0);
    CALL(write, f, "hello\r\n\x1a\0world", 14L); CALL(write, f, BAD, 1L); CALL(write, f, BAD, 0L);
    CALL(write, f, text, -1L); CALL(write, 99, text, 1L); CALL(read, 1, text, 1L);
    CALL(lseek, f, -5L, SEEK_END); CALL(lseek, f, -50L, SEEK_CUR); CALL(lseek, f, 0L, 9);
    CALL(read, f, BAD, 1L); CALL(read, f, text, 99L); puts(text); CALL(read, f, text, 9L);
    CALL(pwrite64, f, "J", 1L, 0L); CALL(pread64, f, text, 4L, 0L); puts(text);
    CALL(pread64, f, text, 4L, -1L); CALL(pread64, 0, text, 4L, 0L); CALL(lseek, 0, 0L, 0);
    struct iovec parts[] = {{text, 2}, {text + 10, 0}, {text + 3, 3}};
    CALL(writev, f, parts, 3); CALL(preadv, f, parts, 3, 1L, 0L); puts(text);
    CALL(pwritev, f, parts, 3, 30L, 0L); CALL(writev, f, parts, 1025); CALL(writev, f, BAD, 1);
    CALL(lseek, f, 3L, 0); CALL(readv, f, parts, 3); CALL(ioctl, f, FIONREAD, text); SHOW(*text);
    CALL(ioctl, f, TIOCGWINSZ, text); CALL(fsync, f); CALL(fdatasync, f); CALL(fsync, 1);
    CALL(fcntl, f, F_GETFD); CALL(fcntl, f, F_SETFL, O_APPEND); CALL(fcntl, f, F_GETFL);
    CALL(write, f, "end", 3L); CALL(fcntl, f, F_DUPFD, 10); CALL(fcntl, 10, F_GETFD);
    CALL(dup, f); CALL(dup2, f, f); CALL(dup2, 77, 5); CALL(dup3, f, f, 0); CALL(dup3, f, 7, O_CLOEXEC);
    CALL(lseek, 7, 0L, SEEK_CUR); CALL(close, 7); CALL(close, 7); CALL(flock, f, 2);
    CALL(fstat, f, &st); SHOW(st.st_size); SHOW(st.st_mode); SHOW(st.st_uid == getuid());
    CALL(fstat, f, BAD); CALL(fchmod, f, 0604); CALL(fchown, f, -1, -1); CALL(ftruncate, f, 50L);
    CALL(ftruncate, f, -1L); CALL(truncate, "f", 45L); CALL(truncate, ".", 0L);
    long g = CALL(creat, "g", 0777), offset = 1;
    CALL(sendfile, g, f, &offset, 4L); SHOW(offset); CALL(read, g, text, 1L);
    struct timespec times[] = {{5, 6}, {7, 8}};
    CALL(utimensat, AT_FDCWD, "g", times, 0); CALL(stat, "g", &st); SHOW(st.st_mtim.tv_nsec);
    CALL(utimes, "g", times); CALL(stat, "g", &st); SHOW(st.st_atim.tv_nsec);
    CALL(utime, "g", times); CALL(stat, "g", &st); SHOW(st.st_mtime);
    show("statx", syscall(332, AT_FDCWD, "g", 0, 0x7ff, text));
    SHOW(*(short *)(text + 28)); SHOW(*(long *)(text + 40)); SHOW(*(long *)(text + 112));
    CALL(access, "g", X_OK); CALL(access, "f", X_OK); CALL(access, "h", 0); CALL(access, "f", 8);
}

static void folders(void) {
    CALL(mkdir, "d", 0755); CALL(mkdir, "d", 0755); CALL(mkdir, "d/e/", 0700); CALL(mkdir, "x/y", 0);
    CALL(mkdir, ".", 0); CALL(close, RAW(creat, "d/f", 0644)); CALL(link, "d/f", "hard");
    CALL(link, "d/f", "hard"); CALL(link, "d", "folder"); CALL(symlink, "d/e", "soft");
    CALL(symlink, "loop", "loop"); CALL(symlink, "new", "dangling"); CALL(open, "loop", 0);
    CALL(open, "soft", O_NOFOLLOW); CALL(open, "dangling", O_CREAT | O_EXCL, 0600);
    CALL(open, "dangling", O_CREAT, 0600); CALL(stat, "soft/../f", &st); SHOW(st.st_nlink);
    CALL(lstat, "soft", &st); SHOW(st.st_mode); CALL(lstat, "soft/", &st); SHOW(st.st_mode);
    CALL(readlink, "soft", text, 2L); puts(text); CALL(readlink, "d", text, 9L);
    CALL(readlink, "soft", text, 0L); CALL(readlink, "none", text, 9L);
    const char *attribute = "security.absent"; /* The host may give its files others. */
    CALL(getxattr, "hard", attribute, text, 9L); CALL(getxattr, "loop", attribute, text, 9L);
    CALL(lgetxattr, "loop", attribute, text, 9L); CALL(lgetxattr, "none", attribute, text, 9L);
    CALL(fgetxattr, RAW(open, "hard", 0), attribute, text, 9L); CALL(fgetxattr, 99, attribute, text, 9L);
    CALL(listxattr, "loop", text, 99L); SHOW(RAW(llistxattr, "loop", text, 999L) >= 0);
    CALL(flistxattr, 99, text, 99L);
    CALL(unlink, "d"); CALL(rmdir, "d"); CALL(rmdir, "hard"); CALL(rmdir, "d/."); CALL(rmdir, "soft");
    CALL(rename, "d", "hard"); CALL(rename, "hard", "d"); CALL(rename, "d", "d/e/z");
    CALL(rename, "none", "z"); CALL(rename, "new", "hard"); CALL(chmod, "hard", 0640);
    CALL(renameat2, AT_FDCWD, "hard", AT_FDCWD, "loop", 1); CALL(unlink, "loop");
    long d = CALL(open, "d", O_DIRECTORY);
    CALL(read, d, text, 1L); CALL(getdents64, d, text, 5L); CALL(getdents64, d, text, 999L);
    CALL(getdents64, d, text, 999L); CALL(lseek, d, 0L, 0); CALL(getdents, d, text, 999L);
    CALL(getdents64, 0, text, 999L); CALL(rename, "d", "moved"); CALL(mkdirat, d, "m", 0777);
    CALL(newfstatat, d, "f", &st, 0); CALL(openat, 1, "f", 0); CALL(openat, 55, "f", 0);
    CALL(unlinkat, d, "e", AT_REMOVEDIR); CALL(fchdir, d); CALL(chdir, "f"); CALL(chdir, "m");
    CALL(getcwd, text, 2L); CALL(getcwd, text, 999L); puts(text); CALL(chdir, "../..");
    struct dirent **names;
    for (int n = scandir(".", &names, 0, alphasort); n--;) show(names[n]->d_name, names[n]->d_type);
    memset(text, 'x', 300); CALL(open, text, 0); memset(text, '/', 5000); CALL(open, text, 0);
}

static void devices(void) {
    const char *names[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"};
    for (int i = 0; i < 4; i++) {
        long f = CALL(open, names[i], O_RDWR);
        CALL(read, f, text, 9L); CALL(write, f, text, 9L); CALL(fstat, f, &st); SHOW(st.st_rdev);
    }
    CALL(read, RAW(open, "/dev/stdin", 0), text, 3L); CALL(fstat, 0, &st); SHOW(S_ISFIFO(st.st_mode));
    int ends[2];
    CALL(pipe, BAD); CALL(pipe2, ends, O_NONBLOCK); CALL(read, ends[0], text, 1L);
    struct pollfd wanted[] = {{ends[0], POLLIN}, {ends[1], POLLOUT}, {-1, POLLIN}, {99, POLLIN}};
#define POLL() CALL(poll, wanted, 4L, 1); for (int i = 0; i < 4; i++) SHOW(wanted[i].revents)
    POLL(); CALL(poll, BAD, 1L, 0); CALL(poll, wanted, 1L << 30, 0);
    long set = 1L << ends[0], other = 1L << ends[1];
    struct timeval limit = {0, 1000};
    CALL(select, 64, &set, 0L, 0L, &limit); SHOW(set); SHOW(limit.tv_usec);
    struct timespec left = brief;
    CALL(ppoll, wanted, 1L, &left, 0L, 8L); SHOW(left.tv_nsec);
    CALL(write, ends[1], text, 70000L); CALL(write, ends[1], text, 1L); POLL();
    set = 1L << ends[0]; CALL(pselect6, 64, &set, &other, 0L, 0L, 0L); SHOW(set); SHOW(other);
    set = 1L << 40; CALL(select, 64, &set, 0L, 0L, 0L); CALL(select, -1, 0L, 0L, 0L, 0L);
    CALL(read, ends[0], text, 70000L); CALL(close, ends[1]); CALL(read, ends[0], text, 1L); POLL();
    CALL(pipe, ends); CALL(close, ends[0]); fflush(stdout); CALL(write, ends[1], text, 1L);
}

static sigjmp_buf recovery;
static char *base;
static void recover(int number, siginfo_t *info, void *context) {
    printf("signal %d, code %d, at %ld\n", number, info->si_code, (char *)info->si_addr - base);
    siglongjmp(recovery, 1);
}
#define TRY(statement) if (!sigsetjmp(recovery, 1)) { statement; puts("survived " #statement); }

/* A shared mapping and the file's own reads and writes must see each other at once. */
static void shared_mappings(void) {
    int file = open("shared", O_RDWR | O_CREAT, 0600), other = open("shared", O_RDONLY);
    char *writable = mmap(0, 2 * PAGE, RW, MAP_SHARED, file, 0), seen[9] = "";
    char *watching = mmap(0, PAGE, PROT_READ, MAP_SHARED, other, 0);
    CALL(write, file, "written", 7L); puts(writable); puts(watching);
    writable[0] = 'W'; CALL(read, other, seen, 7L); puts(seen);
    writable[1] = 'R'; CALL(pwrite64, file, "N", 1L, 6L); puts(writable); puts(watching);
    CALL(ftruncate, file, PAGE + 5); strcpy(writable + PAGE, "more");
    puts(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, other, PAGE));
    CALL(ftruncate, file, 3L); puts(watching); writable[2] = 'Y';
    close(file); close(other);
}

static void memory(void) {
    shared_mappings();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, 0);
    volatile char *p = base = (char *)RAW(mmap, 0L, 8 * PAGE, RW, ANON, -1, 0L);
    CALL(mmap, 0L, 0L, RW, ANON, -1, 0L); CALL(mmap, 0L, PAGE, RW, MAP_ANONYMOUS, -1, 0L);
    CALL(mmap, 0L, 1L << 60, RW, ANON, -1, 0L); CALL(mmap, p + 1, PAGE, RW, ANON | MAP_FIXED, -1, 0L);
    CALL(mmap, p, PAGE, RW, ANON | 0x100000, -1, 0L); CALL(mmap, 0L, PAGE, RW, MAP_PRIVATE, 9, 0L);
    CALL(mmap, 0x12340000L, PAGE, RW, ANON, -1, 0L); SHOW(RAW(mmap, 0L, 1L, RW, ANON | MAP_32BIT, -1, 0L) >> 31);
    CALL(munmap, p + 1, PAGE); CALL(munmap, p, 0L); CALL(munmap, p + 2 * PAGE, 1L); TRY(p[2 * PAGE]);
    CALL(mprotect, p, 3 * PAGE, RW); CALL(mprotect, p + 1, 1L, 0); CALL(mprotect, p, 1L, PROT_READ);
    TRY(p[5] = 1); CALL(getcwd, p, 999L); CALL(mprotect, p, 1L, 0); TRY(p[6]);
    CALL(mprotect, p, 1L, RW); p[0] = 0xC3; TRY(((void (*)(void))p)());
    CALL(mprotect, p, 1L, PROT_EXEC | RW); TRY(((void (*)(void))p)());
    long f = CALL(open, "f", O_RDWR | O_CREAT, 0600);
    CALL(write, f, p + 2 * PAGE - 10, 99L); CALL(pwrite64, f, "mapped", 6L, PAGE);
    CALL(write, 1, p + 2 * PAGE - 10, 99L); CALL(pread64, f, p + 2 * PAGE - 3, 99L, 0L);
    char *copy = (char *)RAW(mmap, 0L, 99L, RW, MAP_PRIVATE, f, PAGE);
    puts(copy); *copy = 'M'; CALL(mmap, 0L, 9L, RW, MAP_PRIVATE, f, 1L);
    char *shared = (char *)RAW(mmap, 0L, 2 * PAGE, RW, MAP_SHARED, f, 0L);
    shared[1] = 'a'; CALL(msync, shared, 1L, MS_SYNC); CALL(pread64, f, text, 1L, 1L); puts(text);
    shared[PAGE] = 'b'; shared[PAGE + 99] = 'c'; CALL(munmap, shared + PAGE, PAGE); shared[2] = 'd';
    munmap((char *)p + 2 * PAGE, PAGE); p[PAGE] = 7;
    CALL(mremap, p + PAGE, PAGE, 3 * PAGE, 0); CALL(mremap, p + 2 * PAGE, PAGE, PAGE * 2, 1);
    SHOW(RAW(mremap, p + PAGE, PAGE, 2 * PAGE, 0) - (long)p);
    char *moved = (char *)RAW(mremap, p + PAGE, 2 * PAGE, 999 * PAGE, MREMAP_MAYMOVE);
    SHOW(*moved); SHOW(moved[998 * PAGE]); TRY(p[PAGE]);
    CALL(madvise, moved, PAGE, MADV_DONTNEED); SHOW(*moved); CALL(msync, p, 3 * PAGE, MS_SYNC);
    long end = RAW(brk, 0L);
    SHOW(RAW(brk, end + 9999) - end); ((char *)end)[9998] = 1; SHOW(RAW(brk, 1L << 50) - end);
    SHOW(RAW(brk, end) - end); SHOW(RAW(brk, end + 9999) - end); SHOW(((char *)end)[9998]);
}

static int wake[2];
static char spare[65536];
static volatile int caught;
static void report(int number, siginfo_t *info, void *context) {
    unsigned long mask;
    RAW(rt_sigprocmask, 0, 0L, &mask, 8L);
    printf("signal %d, code %d, mask %lx, spare stack %d, value %d\n", number, info->si_code, mask,
           (size_t)((char *)&mask - spare) < sizeof spare, info->si_value.sival_int);
    caught++;
    if (wake[1]) write(wake[1], "x", 1);
}
static void handle(int number, int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | flags}, 0);
}
static void soon(int which) { setitimer(which, &(struct itimerval){{0, 0}, {0, 150000}}, 0); }

static void signals(void) {
    unsigned long mask = 1L << (SIGUSR1 - 1) | 1L << (SIGALRM - 1) | 1L << 39, none = 0, seen;
    handle(SIGUSR1, 0); handle(SIGUSR2, SA_NODEFER | SA_RESETHAND | SA_ONSTACK); handle(40, 0);
    CALL(kill, getpid(), SIGUSR1); CALL(kill, getpid(), 0); CALL(kill, getpid(), 65);
    CALL(rt_sigaction, SIGKILL, text, 0L, 8L); CALL(rt_sigaction, SIGINT, BAD, 0L, 8L);
    CALL(sigaltstack, &(stack_t){spare, 0, 9}, 0L); CALL(sigaltstack, &(stack_t){spare, 0, sizeof spare}, 0L);
    CALL(tgkill, getpid(), RAW(gettid), SIGUSR2); SHOW(signal(SIGUSR2, SIG_IGN) == SIG_DFL);
    CALL(rt_sigprocmask, 7, &mask, 0L, 8L); CALL(rt_sigprocmask, SIG_BLOCK, &mask, 0L, 8L);
    CALL(tkill, getpid(), SIGUSR1); CALL(tkill, getpid(), SIGUSR1); CALL(rt_sigpending, &seen, 8L); SHOW(seen);
    CALL(rt_sigsuspend, &none, 8L); CALL(rt_sigprocmask, 0, 0L, &seen, 8L); SHOW(seen);
    kill(getpid(), SIGUSR1); CALL(ppoll, 0L, 0L, 0L, &none, 8L);
    kill(getpid(), SIGUSR1); CALL(rt_sigtimedwait, &mask, text, 0L, 8L);
    CALL(rt_sigtimedwait, &mask, 0L, &brief, 8L);
    kill(getpid(), SIGUSR1); signal(SIGUSR1, SIG_IGN); CALL(rt_sigpending, &seen, 8L); SHOW(seen);
    for (int i = 1; i < 3; i++) sigqueue(getpid(), 40, (union sigval){i});
    handle(SIGALRM, 0); soon(ITIMER_REAL); CALL(rt_sigsuspend, &(long){1L << 39}, 8L);
    CALL(rt_sigprocmask, SIG_SETMASK, &none, 0L, 8L);
    fflush(stdout); abort();
}

static void timers(void) {
    struct timespec left, ages = {100, 0};
    handle(SIGALRM, SA_RESTART); handle(SIGVTALRM, 0);
    CALL(alarm, 100); CALL(getitimer, 0, text); SHOW(*(long *)(text + 16) / 10); CALL(alarm, 0);
    soon(ITIMER_REAL); CALL(nanosleep, &ages, &left); SHOW(left.tv_sec / 10);
    pipe(wake); soon(ITIMER_REAL); CALL(read, wake[0], text, 9L);
    handle(SIGALRM, 0); soon(ITIMER_REAL); CALL(read, wake[0], text, 9L);
    caught = 0; soon(ITIMER_VIRTUAL); while (!caught) {}
    CALL(setitimer, 3, text, 0L); CALL(nanosleep, &(struct timespec){0, 1000000000}, 0L);
    CALL(nanosleep, BAD, 0L); CALL(clock_gettime, 99, &left); CALL(clock_gettime, 0, BAD);
    CALL(clock_getres, 1, &left); CALL(clock_gettime, CLOCK_MONOTONIC, &ages); left = ages;
    left.tv_nsec = left.tv_nsec / 100000000 * 100000000 + 99999999;
    CALL(clock_nanosleep, 1, TIMER_ABSTIME, &left, 0L); CALL(clock_gettime, 1, &ages);
    SHOW(ages.tv_sec > left.tv_sec || ages.tv_nsec >= left.tv_nsec);
    CALL(gettimeofday, &left, 0L); SHOW(labs(RAW(time, 0L) - left.tv_sec) < 60); CALL(time, BAD);
    SHOW(RAW(times, text) != -1); CALL(getrusage, 0, text); CALL(getrusage, 5, text);
}

static void identity(void) {
    struct utsname names;
    struct rlimit limit = {5, 5};
    unsigned long thread;
    CALL(uname, &names); puts(names.sysname); puts(names.machine); CALL(uname, BAD);
    SHOW(RAW(getpid) == RAW(gettid)); SHOW(RAW(getuid) == RAW(geteuid)); CALL(setuid, getuid());
    SHOW(RAW(getppid) > 0); CALL(sched_yield); CALL(wait4, -1, 0L, 0, 0L); CALL(sysinfo, text);
    CALL(prctl, 16, text); puts(text); CALL(getrandom, text, 99L, 0); CALL(getrandom, BAD, 1L, 0);
    CALL(getrandom, text, 1L, 64); CALL(arch_prctl, 0x1003, &thread); SHOW(*(long *)thread == thread);
    CALL(arch_prctl, 0x1001, "gs"); __asm__ volatile("movzbq %%gs:1, %0" : "=r"(thread) :: "memory"); SHOW(thread);
    CALL(arch_prctl, 0x1002, -1L); CALL(arch_prctl, 1, 0L); CALL(futex, text, 1, 1);
    CALL(futex, &limit, 0, 6, 0L); CALL(futex, &limit, 0, 5, &brief);
    CALL(setrlimit, RLIMIT_NOFILE, &limit); CALL(dup, 0); CALL(dup, 0); CALL(dup, 0);
    CALL(getrlimit, RLIMIT_NOFILE, text); SHOW(*text); CALL(getrlimit, 99, text);
    SHOW(getauxval(AT_PAGESZ)); SHOW(getauxval(AT_PHNUM)); puts((char *)getauxval(AT_PLATFORM));
    puts((char *)getauxval(AT_EXECFN)); puts(getenv("LANG"));
}

static long int80(long number, long b, long c, long d, long si, long di) {
    __asm__ volatile("push %%rbp; xor %%ebp, %%ebp; int $0x80; pop %%rbp"
                     : "+a"(number) : "b"(b), "c"(c), "d"(d), "S"(si), "D"(di) : "memory");
    return number;
}
#define OLD(...) OLD_(#__VA_ARGS__, __VA_ARGS__, 0, 0, 0, 0, 0)
#define OLD_(what, n, b, c, d, si, di, ...) \
    printf("%s = %ld\n", what, int80(n, (long)(b), (long)(c), (long)(d), (long)(si), (long)(di)))

static void legacy(void) {
    char *low = (char *)int80(192, 0, PAGE, RW, ANON, -1), *name = strcpy(low + 999, "old");
    int *words = (int *)low;
    OLD(5, name, O_RDWR | O_CREAT, 0640); OLD(4, 3, name + (1L << 40), 3); OLD(4, 3, 8, 1);
    memcpy(low, (int[]){(long)name, 1, (long)name, 2}, 16); OLD(146, 3, low, 2);
    OLD(19, 3, -2, SEEK_END); OLD(3, 3, low, 9); OLD(140, 3, 0, 1, low, 0); SHOW(*(long *)low);
    OLD(108, 3, low); SHOW(words[2]); SHOW(words[5]); OLD(195, name, low); SHOW(words[4]); SHOW(words[11]);
    OLD(180, 3, low, 9, 2, 0); OLD(194, 3, 5, 0); OLD(93, 3, -1);
    memcpy(low, (int[]){0, PAGE, PROT_READ, MAP_PRIVATE, 3, 0}, 24); puts((char *)int80(90, (long)low, 0, 0, 0, 0));
    memcpy(low, (int[]){0, 1000, 77}, 12); OLD(162, low); OLD(265, 1, low); SHOW(words[2]);
    SHOW(int80(20, 0, 0, 0, 0, 0) == getpid()); SHOW(int80(199, 0, 0, 0, 0, 0) == getuid());
    OLD(48, SIGINT, SIG_IGN); OLD(48, SIGINT, SIG_DFL); OLD(6, 3); OLD(6, 3);
    fflush(stdout); OLD(1, 42);
}

static int ascending(const void *a, const void *b) { return *(int *)a - *(int *)b; }
static void library(void) {
    int *numbers = 0, count = 0;
    for (; scanf("%d", (numbers = realloc(numbers, 300000 * (count + 1))) + count) == 1;) count++;
    qsort(numbers, count, sizeof *numbers, ascending);
    for (int i = 0; i < count; i++) printf("%d %.12g %.15Lg\n", numbers[i], sin(numbers[i]), sqrtl(numbers[i]));
    time_t then = 1000000000;
    puts(asctime(localtime(&then)));
}

int main(int count, char **arguments) {
#define FAMILY(name) if (!strcmp(arguments[1], #name)) name()
    umask(022);
    FAMILY(files); FAMILY(folders); FAMILY(devices); FAMILY(memory); FAMILY(signals);
    FAMILY(timers); FAMILY(identity); FAMILY(legacy); FAMILY(library);
}
