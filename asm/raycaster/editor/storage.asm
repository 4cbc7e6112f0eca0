; Opening and saving the file, and the recovery files beside it.
%include "macros.inc"
%include "platform/linux/files.inc"
%include "raycaster/editor/editor.inc"
extern platform_rescue, platform_keep_interrupt
extern file_peek, file_replace, file_remove, file_write_beside, file_name_beside, file_sibling
extern string_append, printable_append, reason_append, message
extern level, level_path, level_text, level_load, level_refuse, level_clear, level_format
extern map_first_line, find_tile, level_matches, level_copy_to
extern history_keep, history_commit, history_revert
extern editor_cursor, editor_anchor, editor_brush, editor_mode, editor_notice
extern paint_room, paint_at_cursor

FINGERPRINT_FACTOR  equ 16_777_619          ; any large odd number

%define CELL(column, row) ((row) * MAP_SIDE + (column))

string recovery_suffix, ".recovery"
string saved_notice, AS_GOOD, " Saved."
string not_saved, AS_BAD, " Not saved"
string changed_on_disk, AS_BAD, " Not saved: another program has changed the file. S overwrites it."
string restored_notice, AS_GOOD, " Restored. Saving will remove the recovery file."
string not_restored, AS_BAD, " Not restored"
string rescued, "Unsaved changes are in "
string not_rescued, "Unsaved changes could not be written"

variable saved_level, Level_size            ; as the file has it
variable fingerprint, 8                     ; of the file as it was last seen
variable recovery_count, 4                  ; of the files that were there at the start
variable restored_flag, 4                   ; the newest of them is in the level

; Load the named file, or begin a new level if it is absent or empty.
proc editor_open
    mov     rdi, [level_path]
    call    level_load
    cmp     eax, -ENOENT
    je      .new
    test    eax, eax
    jz      .loaded
    call    level_refuse
.loaded:
    mov     al, [level + Level.title]
    or      eax, [map_first_line]
    jnz     .ready
.new:
    call    begin_new_level
.ready:
    mov     dword [editor_brush], CELL_STONE
    call    cursor_to_start
    call    history_keep
    mov     edi, saved_level
    call    level_copy_to
    call    look_at_file
    mov     dword [platform_rescue], editor_rescue
    mov     byte [platform_keep_interrupt], 1
    return  count_recovery_files
endproc noreturn

; Put the cursor on the start or, if there is none, on the first cell.
proc cursor_to_start
    mov     edi, START_TILES
    xor     esi, esi
    call    find_tile
    test    eax, eax
    cmovs   eax, esi
    mov     [editor_cursor], eax
endproc

; One room with the start in it.
proc begin_new_level
    call    level_clear
    mov     dword [editor_anchor], CELL(9, 4)
    mov     dword [editor_cursor], CELL(22, 14)
    mov     byte [editor_brush], CELL_STONE
    call    paint_room
    mov     dword [editor_cursor], CELL(12, 9)
    mov     byte [editor_brush], TILE_START + EAST
    return  paint_at_cursor
endproc noreturn

; Set recovery_count, and offer the newest if there are any.
proc count_recovery_files
.probe:
    inc     dword [recovery_count]
    call    newest_recovery_name
    mov     esi, level_text
    mov     edx, 1
    call    file_peek
    test    eax, eax
    js      .done
    mov     byte [editor_mode], MODE_ASK_RESTORE
    jmp     .probe
.done:
    dec     dword [recovery_count]
endproc

; out:  rdi = its path
leaf newest_recovery_name
    mov     rdi, [level_path]
    mov     esi, recovery_suffix
    mov     edx, [recovery_count]
    return  file_name_beside
endproc noreturn

; Take the newest recovery file as a change, which can be undone.
proc editor_restore
    call    newest_recovery_name
    call    level_load
    test    eax, eax
    jnz     .failed
    call    cursor_to_start
    inc     dword [restored_flag]
    mov     dword [editor_notice], restored_notice
    return  history_commit
.failed:
    mov     edi, not_restored
    mov     esi, eax
    call    explain
    return  history_revert
endproc noreturn

; out:  ZF clear if the level is not as the file has it
leaf editor_has_changes
    mov     edi, saved_level
    return  level_matches
endproc noreturn

; Take the file's fingerprint anew.
; out:  ZF clear if it holds something, and not what it held when last seen
proc look_at_file
    mov     rdi, [level_path]
    mov     esi, level_text
    mov     edx, MAX_LEVEL_BYTES
    call    file_peek
    xor     edx, edx
    test    eax, eax
    jle     .summed
.byte:
    movzx   ecx, byte [level_text + rax - 1]
    lea     rdx, [rdx + rcx + 1]
    imul    rdx, FINGERPRINT_FACTOR
    dec     eax
    jnz     .byte
.summed:
    test    rdx, rdx
    jz      .done
    cmp     rdx, [fingerprint]
.done:
    mov     [fingerprint], rdx
endproc

; Replace the file with the level, and say how that went.
; out:  eax = 1 if it is saved, else 0
proc editor_save
    call    look_at_file
    mov     dword [editor_notice], changed_on_disk
    jnz     .not_saved
    mov     edi, level_text
    call    level_format
    mov     rdi, [level_path]
    mov     esi, level_text
    call    file_replace
    test    eax, eax
    js      .failed
    mov     edi, saved_level
    call    level_copy_to
    call    look_at_file
    mov     dword [editor_notice], saved_notice
    shr     dword [restored_flag], 1
    jnc     .saved
    call    newest_recovery_name
    call    file_remove
.saved:
    mov     eax, 1
    return
.failed:
    mov     edi, not_saved
    mov     esi, eax
    call    explain
.not_saved:
    xor     eax, eax
endproc

; Make a notice, in `message`, of what failed and why.
; in:   rdi = string, esi = message or -errno
; out:  rdi = at the zero byte after it
proc explain
    mov     edx, esi
    mov     rsi, rdi
    mov     edi, message
    mov     [editor_notice], edi
    call    string_append
    mov     eax, edx
    return  reason_append
endproc noreturn

; Write unsaved changes to a new recovery file. Where even that fails,
; they go to the user in the message.
; out:  rax = string for the user, or 0 if there was nothing to lose
proc editor_rescue
    call    editor_has_changes
    mov     eax, 0
    jz      .done
    mov     edi, level_text
    call    level_format
    mov     rdi, [level_path]
    mov     esi, recovery_suffix
    mov     edx, level_text
    call    file_write_beside
    test    eax, eax
    js      .failed
    mov     edi, message
    mov     esi, rescued
    call    string_append
    mov     esi, file_sibling
    call    printable_append
    jmp     .tell
.failed:
    mov     edi, not_rescued
    mov     esi, eax
    call    explain
    mov     ax, `\n\n`
    stosw
    call    level_format
.tell:
    mov     eax, message
.done:
endproc
