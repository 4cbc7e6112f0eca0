; The command line, and the level file that it names.
%include "macros.inc"
%include "raycaster/levels/level.inc"
extern platform_usage, platform_fail, file_read, file_error_append
extern string_equal, string_length, string_append, int_to_ascii, printable_append
extern level_parse, level_check, level_check_goal, cannot_be_won
extern map_first_line, own_level_flag, editor_open

STATUS_BAD_FILE     equ 1

string edit_option, "--edit"
string no_map, "there is no map in this file"
string path_too_long, "the file's name is longer than 4000 bytes"

variable editing_flag, 8
variable level_path, 8
variable level_text, MAX_LEVEL_BYTES + 2    ; one more shows that it is too large; a zero byte
variable message, MESSAGE_ROOM
variable level_warning, 4                   ; a string for the start screen, or 0

; Take up FILE or --edit FILE. What is wrong with either ends the program.
; in:   rdi = count of the arguments, rsi = their array
proc game_arguments, rbx, rbp
    mov     ebx, edi
    mov     rbp, rsi
    test    ebx, ebx
    jz      .done
.argument:
    mov     rdi, [rbp]
    mov     esi, edit_option
    call    string_equal
    or      [editing_flag], eax
    test    eax, eax
    jnz     .next
    cmp     byte [rdi], '-'
    je      .usage
    cmp     byte [rdi], 0
    je      .usage
    xchg    rdi, [level_path]
    test    rdi, rdi
    jnz     .usage
.next:
    add     rbp, 8
    dec     ebx
    jnz     .argument

    mov     rdi, [level_path]
    test    rdi, rdi
    jz      .usage
    call    string_length
    mov     edi, path_too_long
    cmp     rax, MAX_PATH_BYTES
    ja      .fail
    mov     byte [own_level_flag], 1
    cmp     byte [editing_flag], 0
    je      .play
    return  editor_open
.play:
    return  open_to_play
.usage:
    call    platform_usage
.fail:
    mov     esi, STATUS_BAD_FILE
    call    platform_fail
.done:
endproc

; Load the named file, which must be a level that can be played.
proc open_to_play
    mov     rdi, [level_path]
    call    level_load
    test    eax, eax
    jnz     .refuse
    mov     eax, no_map
    mov     edx, 1
    mov     ecx, edx
    cmp     dword [map_first_line], 0
    je      .refuse

    call    level_check
    test    eax, eax
    jz      .playable
    xor     ecx, ecx                        ; a fault of no one cell is put at the first
    test    edx, edx
    cmovs   edx, ecx
    mov     ecx, edx
    and     ecx, MAP_SIDE - 1
    inc     ecx
    shr     edx, MAP_SHIFT
    add     edx, [map_first_line]
.refuse:
    return  level_refuse
.playable:
    return  warn_of_goal
endproc noreturn

; A level that cannot be won is still played, with a warning.
proc warn_of_goal, rbx
    call    level_check_goal
    mov     ebx, eax
    test    eax, eax
    jz      .done
    mov     edi, message
    mov     [level_warning], edi
    mov     esi, cannot_be_won
    call    string_append
    mov     esi, ebx
    call    string_append
.done:
endproc

; Read a file into `level`.
; in:   rdi = path
; out:  eax = 0; or -errno; or a message, with edx = line and ecx = column
proc level_load
    mov     esi, level_text
    mov     edx, MAX_LEVEL_BYTES + 1
    call    file_read
    test    eax, eax
    js      .done
    mov     byte [level_text + rax], 0
    mov     edi, level_text
    mov     esi, eax
    return  level_parse
.done:
endproc

; End the program with FILE:LINE:COLUMN: and a message, or with FILE: and the system's reason.
; in:   eax, edx and ecx as level_load gives them
proc level_refuse
    alias   reason, r9
    alias   place, r10                      ; line, then column
    mov     reason.d, eax
    shl     rcx, 32
    mov     place.d, edx
    or      place, rcx
    mov     edi, message
    mov     rsi, [level_path]
    call    printable_append
    test    reason.d, reason.d
    js      .reason
.number:
    mov     al, ':'
    stosb
    mov     eax, place.d
    call    int_to_ascii
    shr     place, 32
    jnz     .number
.reason:
    mov     eax, reason.d
    call    reason_append
    mov     edi, message
    mov     esi, STATUS_BAD_FILE
    call    platform_fail
endproc noreturn

; Write a colon and a reason.
; in:   rdi = destination, eax = message or -errno
; out:  rdi = at the zero byte after it
leaf reason_append
    mov     word [rdi], ": "
    add     rdi, 2
    test    eax, eax
    js      .system
    mov     esi, eax
    return  string_append
.system:
    return  file_error_append
endproc noreturn
