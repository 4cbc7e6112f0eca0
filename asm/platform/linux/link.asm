; Flow control. Over a slow link such as ssh, the buffers on the way would fill with seconds of
; stale pictures. So each frame ends with a "question" (CSI 5 n, a request for the status), which
; the terminal answers when it has drawn that far. Frames are dropped while too many bytes are
; unanswered.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

MAX_QUESTIONS       equ 64
QUESTIONS_IN_RESERVE equ 4          ; kept for those that restore_terminal asks
BYTES_PER_TICK      equ 4096        ; allowed in flight, for each tick of the round trip
PATIENCE_TICKS      equ 5 * TICKS_PER_SECOND ; with no answer for this long, stop asking
SLOWEST_TRIP        equ 30          ; the longest round trip that is assumed, in ticks

struc Question
    .bytes:     resd 1              ; of the frame that it ends
    .asked_at:  resd 1              ; by key_clock
endstruc

variable questions, MAX_QUESTIONS * Question_size   ; a ring buffer
variable questions_asked, 4
variable questions_answered, 4
variable bytes_in_flight, 4
variable quickest_trip, 4           ; the shortest round trip seen, in ticks
variable link_answers, 4            ; 1 while the terminal is known to answer

string status_question, CSI, "5n"

; Forget all questions, and assume that the terminal does not answer, until it does.
leaf link_reset
    xor     eax, eax
    mov     [questions_asked], eax
    mov     [questions_answered], eax
    mov     [bytes_in_flight], eax
    mov     [link_answers], eax
    mov     dword [quickest_trip], SLOWEST_TRIP
endproc

; Add a question to the output, after all that is there.
proc link_ask
    mov     esi, status_question
    call    output_string
    mov     ecx, [questions_asked]
    inc     dword [questions_asked]
    and     ecx, MAX_QUESTIONS - 1
    mov     eax, [output_length]
    mov     [questions + rcx * Question_size + Question.bytes], eax
    add     [bytes_in_flight], eax
    mov     eax, [key_clock]
    mov     [questions + rcx * Question_size + Question.asked_at], eax
endproc

; Count the questions that the terminal has not answered.
; out:  eax = questions not yet answered; if any, rcx = the oldest Question *,
;       edx = its age in ticks
leaf link_backlog
    mov     ecx, [questions_answered]
    mov     eax, [questions_asked]
    sub     eax, ecx
    and     ecx, MAX_QUESTIONS - 1
    lea     ecx, [questions + rcx * Question_size]
    mov     edx, [key_clock]
    sub     edx, [rcx + Question.asked_at]
endproc

; Handle an answer from the terminal. It is to the oldest question.
proc link_answered
    mov     dword [link_answers], 1
    call    link_backlog
    test    eax, eax
    jz      .done
    inc     dword [questions_answered]
    mov     eax, [rcx + Question.bytes]
    sub     [bytes_in_flight], eax
    cmp     edx, [quickest_trip]
    jae     .done
    mov     [quickest_trip], edx
.done:
endproc

; Decide whether to drop a frame.
; out:  eax = 1 if the terminal has caught up enough to be sent a frame, else 0
proc link_ready
    cmp     dword [link_answers], 0
    je      .ready
    call    link_backlog
    test    eax, eax
    jz      .ready
    cmp     edx, PATIENCE_TICKS
    jae     .silent
    cmp     eax, MAX_QUESTIONS - QUESTIONS_IN_RESERVE
    jae     .behind
    imul    eax, [quickest_trip], BYTES_PER_TICK
    cmp     [bytes_in_flight], eax
    jb      .ready
.behind:
    xor     eax, eax
    return

.silent:
    call    link_reset
.ready:
    mov     eax, 1
endproc
