; Storage on a PC, as platform_storage.inc describes it. There is one document, on a disk in our own
; format, whatever name a game asks for.
%include "platform/pc/pc.inc"
%include "platform/disk.inc"

RESCUE_TICKS        equ 2 * TICKS_PER_SECOND

string disk_name, "the disk"
string rescued_text, "Unsaved changes are on the disk."
string not_rescued_text, "Unsaved changes could not be written: "

table document_given
    dq      disk_name
endtable

variable platform_rescue, 8
variable document_restored, 4               ; never read: any save outdates the rescued changes
variable disk_found, 1
variable disk_sought, 1
variable changes_on_disk, 1                 ; rescued since this boot, and not saved since
variable next_rescue, 4                     ; the key_clock at which to rescue again

; Look for the disk, the first time that it is needed.
; out:  eax = 0, or STORAGE_NO_DISK; ZF set if it is 0
proc need_disk, rbx, rbp
    keeps   rsi, rdx
    cmp     byte [disk_sought], 0
    jne     .known
    mov     byte [disk_sought], 1
    mov     rbx, rsi
    mov     rbp, rdx
    call    ata_find_disk
    mov     [disk_found], al
    mov     rsi, rbx
    mov     rdx, rbp
.known:
    xor     eax, eax
    cmp     byte [disk_found], 1
    je      .done
    mov     eax, STORAGE_NO_DISK
.done:
endproc

; Read the saved document.
; in:   rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
proc storage_read
    call    need_disk
    jnz     .done
    call    disk_read_saved
.done:
endproc

; Note the state of the document on the disk.
; out:  eax = 1 if unsaved changes were rescued earlier, else 0
proc document_open
    call    need_disk
    mov     eax, 0
    jnz     .done
    call    disk_open
.done:
endproc

; There is only one document, so this does nothing.
leaf document_rename
endproc

; Save the document on the disk.
; in:   rdi = bytes, esi = their count
; out:  eax = 0, or a failure
proc document_save
    mov     edx, esi
    mov     rsi, rdi
    call    need_disk
    jnz     .done
    call    disk_save
    test    eax, eax
    jnz     .done
    mov     [changes_on_disk], al
.done:
endproc

; Read the rescued changes.
; in:   rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
proc document_read_rescued
    call    need_disk
    jnz     .done
    call    disk_read_rescued
.done:
endproc

; Write unsaved changes to the disk, and a message that says whether that worked.
; in:   rdi = room for the message, rsi = bytes, edx = their count
; out:  eax = 0, or a failure; rdi = at the message's zero byte
proc document_rescue, rbx, rbp
    alias   message, rbx
    alias   result, rbp
    mov     message, rdi
    call    need_disk
    jnz     .tell
    mov     byte [changes_on_disk], 1
    call    disk_rescue
.tell:
    mov     result.d, eax
    mov     rdi, message
    mov     esi, rescued_text
    test    result.d, result.d
    jz      .append
    mov     esi, not_rescued_text
.append:
    call    string_append
    mov     eax, result.d
    test    eax, eax
    jz      .done
    call    storage_error_append
    mov     eax, result.d
.done:
endproc

; Between two ticks: every so often, have the game rescue its changes in case the power is cut.
proc rescue_if_due
    mov     eax, [key_clock]
    cmp     eax, [next_rescue]
    jb      .done
    add     eax, RESCUE_TICKS
    mov     [next_rescue], eax
    mov     rax, [platform_rescue]
    test    rax, rax
    jz      .done
    call    rax
    test    rax, rax
    jnz     .done
    call    rescue_withdraw
.done:
endproc

; Discard the changes that were rescued since this boot: they were undone, or are not wanted.
proc rescue_withdraw
    cmp     byte [changes_on_disk], 0
    je      .done
    mov     byte [changes_on_disk], 0
    xor     edx, edx
    call    disk_rescue
.done:
endproc
