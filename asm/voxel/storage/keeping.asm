; Keeping the world: opening its file, saving it, and rescuing changes that were not saved.
%include "voxel/storage/storage.inc"

STATUS_BAD_FILE     equ 1
MAX_SPARE_NAMES     equ 10_000
SPARE_NAME_BYTES    equ 32

string spare_stem, "world"
string spare_suffix, ".voxel"
string colon_text, ": "
string saved_text, "Saved in "
string saved_on_disk_text, "Saved"
string not_saved_text, "Not saved: "
string not_restored_text, "Not restored: "
string restored_text, "Restored. Ctrl-S saves it."
string no_disk_text, "No disk for the world: nothing will be kept"
string seed_with_world_text, "--seed begins a new world, and there is one already in"

variable world_name, 8                      ; the name of the world's file
variable unnamed, SPARE_NAME_BYTES          ; holds that name, if the player did not choose it
variable spare_name, SPARE_NAME_BYTES       ; a name that no file has
variable can_keep, 1                        ; 0 on a PC that has no disk for the world
variable has_been_kept, 1                   ; 1 if the file holds a world
variable saved_blocks, WORLD_BLOCKS         ; as the file has them, or as a new world began
variable file_bytes, MAX_WORLD_BYTES + 1    ; one more shows that a file is too long
variable long_message, RESCUE_MESSAGE_BYTES
variable rescued_revision, 4                ; of the blocks that long_message says are rescued

; Open the world's file, which need not exist. If it cannot be used, end the program.
; in:   rdi = its name, or 0; esi = 1 if it must not hold a world yet
; out:  eax = 1 if it holds one, which is now in play; edx = 1 if changes to it were rescued
proc world_open, rbx
    alias   must_be_new, rbx
    mov     must_be_new.d, esi
    test    rdi, rdi
    cmovz   rdi, [document_given]
    mov     [world_name], rdi
    test    rdi, rdi
    jnz     .read
    call    find_spare_name
    call    take_spare_name
.read:
    mov     rdi, [world_name]
    mov     esi, file_bytes
    mov     edx, MAX_WORLD_BYTES + 1
    call    storage_read
    cmp     eax, STORAGE_NO_DISK
    je      .no_disk
    mov     byte [can_keep], 1
    cmp     eax, STORAGE_ABSENT
    je      .opened
    test    eax, eax
    jz      .opened
    js      .refuse
    mov     edi, file_bytes
    mov     esi, eax
    call    world_decode
    test    eax, eax
    jnz     .refuse
    test    must_be_new.d, must_be_new.d
    jnz     .not_new
    mov     byte [has_been_kept], 1
    call    note_saved

.opened:
    mov     dword [platform_rescue], world_rescue
    mov     rdi, [world_name]
    call    document_open
    mov     edx, eax
    movzx   eax, byte [has_been_kept]
    return

.no_disk:
    mov     edi, no_disk_text
    call    notice_show
    xor     eax, eax
    xor     edx, edx
    return
.not_new:
    mov     edi, seed_with_world_text
    mov     rsi, [world_name]
    call    platform_refuse
.refuse:
    mov     edi, eax
    call    refuse_file
endproc after_exit

; End the program with the file's name and what is wrong with it.
; in:   edi = a string, or a failure of storage
proc refuse_file, rbx
    alias   reason, rbx
    mov     reason.d, edi
    mov     edi, long_message
    mov     rsi, [world_name]
    call    string_append_printable
    mov     esi, colon_text
    mov     edx, reason.d
    call    append_reason
    mov     edi, long_message
    mov     esi, STATUS_BAD_FILE
    call    platform_fail
endproc never_returns

; Write some words, and a reason after them.
; in:   rdi = destination, rsi = the words, edx = the reason: a string, or a failure of storage
proc append_reason
    call    string_append
    mov     eax, edx
    mov     esi, edx
    test    edx, edx
    js      .failure
    tail_call string_append
.failure:
    tail_call storage_error_append
endproc after_jump

; Put in spare_name the first of world.voxel, world2.voxel and so on that no file has.
proc find_spare_name, rbx, 8
    alias   number, rbx
    xor     number.d, number.d
.name:
    inc     number.d
    mov     edi, spare_name
    mov     esi, spare_stem
    call    string_append
    cmp     number.d, 1
    je      .suffix
    mov     eax, number.d
    call    int_to_ascii
.suffix:
    mov     esi, spare_suffix
    call    string_append
    mov     edi, spare_name
    mov     rsi, rsp
    mov     edx, 1
    call    storage_read
    cmp     number.d, MAX_SPARE_NAMES
    je      .done
    ; Any failure will do: if it matters, the save reports it.
    test    eax, eax
    jns     .name
.done:
endproc

; From now on the world's file is the one in spare_name.
proc take_spare_name
    mov     edi, unnamed
    mov     [world_name], rdi
    mov     esi, spare_name
    call    string_append
    mov     edi, unnamed
    call    document_rename
endproc

; Record that the blocks as they are now need no saving.
leaf note_saved
    mov     esi, world
    mov     edi, saved_blocks
    mov     ecx, WORLD_BLOCKS / 8
    rep movsq
    mov     byte [game + Game.unsaved], 0
endproc

; Call after blocks have changed: it sets Game.unsaved if they differ from saved_blocks.
leaf note_changes
    mov     esi, world
    mov     edi, saved_blocks
    mov     ecx, WORLD_BLOCKS / 8
    repe cmpsq
    setne   [game + Game.unsaved]
endproc

; Call after a world has been generated. That is an unsaved change only if the file holds another.
leaf note_new_world
    cmp     byte [has_been_kept], 0
    jne     note_changes
    tail_call note_saved
endproc after_jump

; Save the world, and say how that went in a notice.
; out:  eax = 0, or a failure
proc world_save, rbx
    alias   result, rbx
    mov     edi, file_bytes
    call    world_encode
    mov     edi, file_bytes
    mov     esi, eax
    call    document_save
    mov     result.d, eax
    test    eax, eax
    js      .failed
    mov     byte [has_been_kept], 1
    call    note_saved
    mov     edi, saved_on_disk_text
    cmp     qword [document_given], 0
    jne     .tell
    mov     edi, long_message
    mov     esi, saved_text
    call    string_append
    call    append_world_name
    jmp     .composed
.failed:
    mov     edi, long_message
    mov     esi, not_saved_text
    mov     edx, result.d
    call    append_reason
.composed:
    mov     edi, long_message
.tell:
    call    notice_show
    mov     eax, result.d
endproc

; Write the name of the world's file, without its folders.
; in:   rdi = room for twice MAX_NAME_BYTES
; out:  rdi = at the zero byte after it
leaf append_world_name
    mov     rax, [world_name]
.after_slash:
    mov     rsi, rax
.letter:
    inc     rax
    cmp     byte [rax - 1], '/'
    je      .after_slash
    cmp     byte [rax - 1], 0
    jne     .letter
    tail_call string_append_printable
endproc after_jump

; Load the changes that were rescued, or say in a notice why that failed.
; out:  eax = 1 if they are now in play, else 0
proc world_restore
    mov     esi, file_bytes
    mov     edx, MAX_WORLD_BYTES + 1
    call    document_read_rescued
    test    eax, eax
    js      .failed
    mov     edi, file_bytes
    mov     esi, eax
    call    world_decode
    test    eax, eax
    jnz     .failed
    mov     dword [document_restored], 1
    mov     edi, restored_text
    call    notice_show
    mov     eax, 1
    return
.failed:
    mov     edi, long_message
    mov     esi, not_restored_text
    mov     edx, eax
    call    append_reason
    mov     edi, long_message
    call    notice_show
    xor     eax, eax
endproc

; VOXEL's platform_rescue: write unsaved changes to a recovery file. If nothing can be written
; beside the world's file, they go to the current folder.
; out:  rax = string for the player, or 0 if there is nothing to lose
proc world_rescue
    movzx   eax, byte [game + Game.unsaved]
    test    eax, eax
    jz      .done
    mov     eax, [game + Game.revision]
    cmp     eax, [rescued_revision]         ; a PC calls this every 2 s: write only what is new
    je      .tell
    call    write_rescue
    jns     .rescued
    cmp     qword [document_given], 0
    jne     .tell
    call    find_spare_name
    call    take_spare_name
    call    write_rescue
    js      .tell
.rescued:
    mov     eax, [game + Game.revision]
    mov     [rescued_revision], eax
.tell:
    mov     eax, long_message
.done:
endproc

; Pass the world to document_rescue, with long_message for its report.
; out:  SF set if it failed
proc write_rescue
    mov     edi, file_bytes
    call    world_encode
    mov     edi, long_message
    mov     esi, file_bytes
    mov     edx, eax
    call    document_rescue
    test    eax, eax
endproc
