; The command line, and the level files that it names.
%include "raycaster/levels/level.inc"
%include "raycaster/input.inc"

STATUS_BAD_FILE     equ 1

string edit_option, "--edit"
string unknown_option, "unknown option"
string empty_name, "a file's name is empty"
string too_many_files, "more than 100 levels"
string edit_needs_one, "--edit takes one file"
string no_map, "there is no map in this file"
string path_too_long, "the file's name is longer than 4000 bytes"

variable file_paths, MAX_FILES * 8
variable level_path, 8                      ; the name of the current level's file, or 0
variable level_text, MAX_LEVEL_BYTES + 2    ; with a byte to show that it is too large, and a zero
variable message, MESSAGE_ROOM

; Read the command line, FILE... or --edit FILE, and load the levels to play. Any error ends the
; program.
; in:   rdi = count of the arguments, rsi = their array
proc game_arguments, rbx, rbp
    alias   left, rbx
    alias   next, rbp
    mov     left.d, edi
    mov     next, rsi
.argument:
    dec     left.d
    js      .open
    mov     rdi, [next]
    add     next, 8
    call    take_argument
    jmp     .argument

.open:
    cmp     byte [editing_flag], 0
    jne     .edit
    alias   number, rbx
.file:
    inc     number.d
    cmp     number.d, [file_count]
    jae     .done
    mov     rax, [file_paths + number * 8]
    mov     [level_path], rax
    call    open_to_play
    imul    edi, number.d, Level_size
    add     edi, file_levels
    call    level_copy_to
    jmp     .file

.edit:
    cmp     dword [file_count], 1
    je      .done
    mov     edi, edit_needs_one
    xor     esi, esi
    call    platform_refuse
.done:
endproc

; Record one argument: --edit, or a file's name.
; in:   rdi = the argument
proc take_argument
    mov     esi, edit_option
    call    string_equal
    or      [editing_flag], eax
    test    eax, eax
    jnz     .done
    mov     rsi, rdi
    mov     edi, unknown_option
    cmp     byte [rsi], '-'
    je      .refuse
    mov     rdi, rsi
    call    string_length
    cmp     rax, MAX_NAME_BYTES
    ja      .too_long
    mov     ecx, [file_count]
    mov     edi, too_many_files
    cmp     ecx, MAX_FILES
    jae     .refuse
    mov     [file_paths + rcx * 8], rsi
    inc     dword [file_count]
    test    eax, eax
    jnz     .done
    mov     edi, empty_name
    xor     esi, esi
.refuse:
    call    platform_refuse
.too_long:
    mov     edi, path_too_long
    mov     esi, STATUS_BAD_FILE
    call    platform_fail
.done:
endproc

; Load the file that level_path names, and end the program unless it can be played.
proc open_to_play
    call    level_load
    test    eax, eax
    jnz     .refuse
    mov     eax, no_map
    mov     edx, 1
    mov     ecx, edx
    cmp     dword [map_row_lines], 0
    je      .refuse

    call    level_check
    test    eax, eax
    jz      .done
    xor     ecx, ecx                        ; an error that has no cell is reported at the first
    test    edx, edx
    cmovs   edx, ecx
    mov     ecx, edx
    and     ecx, MAP_SIDE - 1
    inc     ecx
    shr     edx, MAP_SHIFT
    call    line_of_row
.refuse:
    call    level_refuse
.done:
endproc

; Find the line of the file that a row of the map is on, for an error message.
; in:   edx = a row of the map, which may lie below the last that the file has
; out:  edx = its line
leaf line_of_row
    changes_only rdx, rsi
    mov     esi, edx
.row:
    cmp     dword [map_row_lines + rsi * 4], 0
    jne     .found
    dec     esi
    jmp     .row
.found:
    sub     edx, esi
    add     edx, [map_row_lines + rsi * 4]
endproc

; Read the file that level_path names into `level`.
; out:  eax = 0 if all is well; or a negative failure of storage; or a message, with edx = its line
;       and ecx = its column
proc level_load
    mov     rdi, [level_path]
    mov     esi, level_text
    mov     edx, MAX_LEVEL_BYTES + 1
    call    storage_read
    tail_call level_take_text
endproc after_jump

; Parse what was read into level_text.
; in:   eax = its length, or a failure of the storage
; out:  eax = 0, a failure or a message, with edx and ecx, as for level_load
leaf level_take_text
    test    eax, eax
    js      .done
    mov     esi, eax
    mov     edi, level_text
    mov     byte [rdi + rsi], 0
    tail_call level_parse
.done:
endproc

; End the program with "FILE:LINE:COLUMN: message", or with "FILE: " and the system's reason.
; in:   eax, edx and ecx as level_load gives them
proc level_refuse
    alias   reason, r9
    alias   place, r10                      ; the line in its low half, the column in its high
    mov     reason.d, eax
    shl     rcx, 32
    mov     place.d, edx
    or      place, rcx
    mov     edi, message
    mov     rsi, [level_path]
    call    string_append_printable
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
endproc never_returns

; Write a colon and a reason.
; in:   rdi = destination, eax = message, or a failure of the storage
; out:  rdi = at the zero byte after it
leaf reason_append
    mov     word [rdi], ": "
    add     rdi, 2
    test    eax, eax
    js      .system
    mov     esi, eax
    tail_call string_append
.system:
    tail_call storage_error_append
endproc after_jump
