; Signals. A handler only sets a flag, which is acted on between two ticks, when nothing is half
; done. The exception is a crash, which is reported at once.
%include "platform/linux/parts.inc"

%define BIT(signal) (1 << (signal))
ENDING_SIGNALS      equ BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGPIPE) | BIT(SIGTERM) \
                      | BIT(SIGALRM) | BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGXCPU) \
                      | BIT(SIGSTKFLT) | BIT(SIGVTALRM) | BIT(SIGPROF) | BIT(SIGIO) \
                      | BIT(SIGPWR) | BIT(SIGSYS)
CRASH_SIGNALS       equ BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) \
                      | BIT(SIGSEGV)
; SIGXFSZ is caught so that a file that is too large is an error like any other.
CAUGHT_SIGNALS      equ ENDING_SIGNALS | CRASH_SIGNALS | BIT(SIGWINCH) | BIT(SIGTSTP) \
                      | BIT(SIGCONT) | BIT(SIGXFSZ)
CRASH_TEXT_BYTES    equ 64
NAME_BYTES          equ 5

variable resize_flag, 4
variable ending_flag, 4
variable pending_signals, 4         ; a bit for each
variable suspend_job_flag, 4        ; Ctrl-Z was typed

string crash_text, "crashed with SIG"
string address_text, " at 0x"

table crash_names, (SIGSEGV - SIGILL + 1) * NAME_BYTES
    db      `ILL\0\0`, `TRAP\0`, `ABRT\0`, `BUS\0\0`, `FPE\0\0`
    times 2 * NAME_BYTES db 0
    db      `SEGV\0`
endtable

; Make on_signal the handler of all of CAUGHT_SIGNALS.
proc install_signals, rbx
    mov     ebx, CAUGHT_SIGNALS
.signal:
    bsf     edi, ebx
    btr     ebx, edi
    mov     esi, on_signal
    call    set_handler
    test    ebx, ebx
    jnz     .signal
endproc

; Set a signal's handler.
; in:   edi = signal, rsi = handler or SIG_DFL
leaf set_handler, Sigaction_size
    mov     [rsp + Sigaction.handler], rsi
    mov     qword [rsp + Sigaction.flags], SA_SIGINFO | SA_RESTORER
    mov     qword [rsp + Sigaction.restorer], return_from_signal
    mov     qword [rsp + Sigaction.mask], CAUGHT_SIGNALS >> 1   ; one handler at a time
    mov     rsi, rsp
    xor     edx, edx
    mov     r10d, SIGSET_BYTES
    mov     eax, SYS_RT_SIGACTION
    syscall
endproc

; The code that a handler returns to. libc usually supplies it; without libc, we must.
leaf return_from_signal
    mov     eax, SYS_RT_SIGRETURN
    syscall
endproc never_returns

; The handler of every signal.
; in:   edi = signal, rdx = ucontext *
leaf on_signal
    xor     eax, eax
    bts     eax, edi
    test    eax, CRASH_SIGNALS
    jnz     report_crash
    or      [pending_signals], eax
    and     eax, ENDING_SIGNALS
    or      [ending_flag], eax
    cmp     edi, SIGWINCH
    jne     .done
    mov     dword [resize_flag], 1
.done:
endproc

; End the program with a message that names the signal and the address of the crash.
; in:   edi = signal, rdx = ucontext *
proc report_crash, CRASH_TEXT_BYTES
    mov     r8, [rdx + UCONTEXT_RIP]
    imul    r9d, edi, NAME_BYTES
    mov     rdi, rsp
    mov     esi, crash_text
    call    string_append
    lea     esi, [r9 + crash_names - SIGILL * NAME_BYTES]
    call    string_append
    mov     esi, address_text
    call    string_append
    mov     rsi, r8
    call    hex_append
    mov     rdi, rsp
    call    abandon
endproc never_returns

; Act on the signals that have come since the last tick: exit, suspend or resume.
; out:  eax = 1 if the process was stopped for a time, else 0
proc attend_signals, rbx
    xor     ebx, ebx
    xchg    ebx, [pending_signals]
    call    end_if_asked
    mov     eax, ebx
    and     eax, BIT(SIGTSTP)
    or      eax, [suspend_job_flag]
    jnz     .suspend
    test    ebx, BIT(SIGCONT)
    jz      .done
    call    stop_reports                    ; after SIGSTOP: the shell has had the terminal
    jmp     .resume

.suspend:
    call    restore_terminal
    call    stop_process
    call    end_if_asked
.resume:
    call    init_terminal
    and     dword [pending_signals], ~BIT(SIGCONT)
    mov     eax, 1
.done:
endproc

; Exit, if a signal or a failed write has set ending_flag.
proc end_if_asked
    cmp     dword [ending_flag], 0
    je      .done
    xor     edi, edi
    call    abandon
.done:
endproc

; Stop until SIGCONT. For Ctrl-Z the whole job stops, as it would outside raw mode.
proc stop_process
    mov     edi, SIGTSTP
    mov     esi, SIG_DFL
    call    set_handler
    xor     eax, eax                        ; for kill, pid 0 means the whole process group
    cmp     [suspend_job_flag], eax
    mov     [suspend_job_flag], eax
    jne     .stop
    mov     eax, SYS_GETPID
    syscall
.stop:
    mov     edi, eax
    mov     esi, SIGTSTP
    mov     eax, SYS_KILL
    syscall
    mov     edi, SIGTSTP
    mov     esi, on_signal
    call    set_handler
endproc
