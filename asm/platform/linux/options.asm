; The options and environment variables that every game takes.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

STATUS_USAGE        equ 2

variable environment, 8
variable look_chosen, 4

; Lists of words end with an empty one. A word's place in its list is its value.
string option_words, "--look", 0, "--colors", 0, "--no-mouse", 0, \
                     "--version", 0, "--help", 0, "-h", 0
OPTION_LOOK         equ 0
OPTION_NO_MOUSE     equ 2
OPTION_VERSION      equ 3
string look_words, "blocks", 0, "pixels", 0
string depth_words, "true", 0, "256", 0, "16", 0, "none", 0
string true_colour_words, "truecolor", 0, "24bit", 0
string terminal_words, "dumb", 0, "linux", 0
TERMINAL_DUMB       equ 0
TERMINAL_LINUX      equ 1

string term_name, "TERM", 0
string colorterm_name, "COLORTERM", 0
string no_color_name, "NO_COLOR", 0
string look_reason, "--look needs blocks or pixels"
string depth_reason, "--colors needs true, 256, 16 or none"
string version_text, " 2.0.0"

; Look a word up in a list. The word ends at a zero byte or at '='.
; in:   rdi = word, rsi = list of words
; out:  eax = its index, or -1; if it is found, rdx = the byte after the word
leaf find_word
    changes_only rax, rcx, rdx, rsi
    xor     eax, eax
.word:
    mov     rdx, rdi
.letter:
    mov     cl, [rsi]
    inc     rsi
    test    cl, cl
    jz      .ended
    inc     rdx
    cmp     cl, [rdx - 1]
    je      .letter
.skip:
    inc     rsi
    cmp     byte [rsi - 1], 0
    jne     .skip
.next:
    inc     eax
    cmp     byte [rsi], 0
    jne     .word
    or      eax, -1
    return

.ended:
    cmp     byte [rdx], '='
    je      .found
    cmp     byte [rdx], 0
    jne     .next
.found:
endproc

; Read an environment variable.
; in:   rsi = list of one word, its name
; out:  rdi = its value, empty if it is not set
proc find_variable
    mov     r8, [environment]
    mov     r9, rsi
.entry:
    mov     rdi, [r8]
    test    rdi, rdi
    jz      .unset
    add     r8, 8
    mov     rsi, r9
    call    find_word
    test    eax, eax
    js      .entry
    cmp     byte [rdx], '='
    jne     .entry
    lea     rdi, [rdx + 1]
    return
.unset:
    mov     edi, term_name + term_name.bytes - 1 ; an empty string
endproc

; Look TERM up.
; out:  eax = TERMINAL_*, or -1 for any other
proc terminal_kind
    mov     esi, term_name
    call    find_variable
    mov     esi, terminal_words
    call    find_word
endproc

; Check whether the terminal is too simple for the game.
; out:  eax = 1 if TERM says that the cursor cannot be moved, else 0
proc terminal_is_dumb
    call    terminal_kind
    cmp     eax, TERMINAL_DUMB
    sete    al
    movzx   eax, al
endproc

; Choose the colour depth for when there is no --colors option.
; out:  eax = the COLOURS_* that the environment asks for
proc default_depth
    mov     esi, no_color_name
    call    find_variable
    mov     eax, COLOURS_NONE
    cmp     byte [rdi], 0
    jne     .done
    call    terminal_kind
    cmp     eax, TERMINAL_LINUX
    mov     eax, COLOURS_16
    je      .done
    mov     esi, colorterm_name
    call    find_variable
    mov     esi, true_colour_words
    call    find_word
    test    eax, eax
    mov     eax, COLOURS_256
    js      .done
    mov     eax, COLOURS_TRUE
.done:
endproc

; Act on the platform's options, and move the other arguments to the front of the array.
; in:   rdi = count, rsi = array of arguments, the program's name first
; out:  eax = how many are left for the game
proc parse_options, rbx, rbp, r12, r13
    alias   unread, rbx
    alias   array, rbp
    alias   kept, r12
    alias   setting, r13
    mov     array, rsi
    lea     unread, [rsi + 8]
    lea     rax, [unread + rdi * 8]
    mov     [environment], rax
    call    default_depth
    mov     [colour_depth], eax
    xor     kept.d, kept.d

.argument:
    mov     rdi, [unread]
    test    rdi, rdi
    jz      .done
    add     unread, 8
    mov     esi, option_words
    call    find_word
    cmp     eax, OPTION_VERSION
    jge     .inform
    test    eax, eax
    jns     .option
    mov     [array + kept * 8], rdi
    inc     kept.d
    jmp     .argument

.option:
    cmp     eax, OPTION_NO_MOUSE
    jne     .with_value
    mov     byte [mouse_refused], 1
    jmp     .argument
.with_value:
    mov     esi, look_words
    mov     setting.d, pixel_look_wanted
    cmp     eax, OPTION_LOOK
    je      .look
    mov     esi, depth_words
    mov     setting.d, colour_depth
    jmp     .value
.look:
    mov     byte [look_chosen], 1
.value:
    lea     rdi, [rdx + 1]
    cmp     byte [rdx], '='
    je      .choose
    mov     rdi, [unread]
    add     unread, 8
    test    rdi, rdi
    jz      .wrong
.choose:
    call    find_word
    test    eax, eax
    js      .wrong
    mov     [setting], eax
    cmp     byte [rdx], 0
    je      .argument
.wrong:
    mov     edi, look_reason
    cmp     setting.d, pixel_look_wanted
    je      .refuse
    mov     edi, depth_reason
.refuse:
    xor     esi, esi
    call    platform_refuse
.inform:
    mov     edi, eax
    call    inform
.done:
    mov     eax, kept.d
endproc

; Print the version or the help, and exit.
; in:   edi = the option's index in option_words
proc inform
    cmp     edi, OPTION_VERSION
    mov     edi, STDOUT
    jne     .help
    mov     esi, game_name
    call    print
    mov     esi, version_text
    call    print_line
    jmp     .exit
.help:
    mov     esi, game_usage
    call    print
.exit:
    xor     edi, edi
    call    platform_exit
endproc never_returns

; Refuse the command line, and say why.
; in:   rdi = reason, rsi = the argument at fault, or 0
proc platform_refuse, rbx, rbp
    alias   reason, rbx
    alias   argument, rbp
    mov     reason, rdi
    mov     argument, rsi
    mov     edi, output_buffer              ; not yet in use, and larger than any argument
    mov     esi, game_name
    call    string_append
    mov     esi, colon
    call    string_append
    mov     rsi, reason
    call    string_append
    test    argument, argument
    jz      .print
    mov     esi, colon
    call    string_append
    mov     rsi, argument
    call    string_append_printable
.print:
    mov     edi, STDERR
    mov     esi, output_buffer
    call    print_line
    mov     edi, STDERR
    mov     esi, game_usage
    call    print
    mov     edi, STATUS_USAGE
    call    platform_exit
endproc never_returns
