; The clock's unit, and the structure in which Linux gives the time.
%ifndef TIME_INC
%define TIME_INC

NS_PER_SECOND       equ 1_000_000_000

struc Timespec
    .seconds:       resq 1
    .nanoseconds:   resq 1
endstruc

%endif
