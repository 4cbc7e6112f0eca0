; Storage on Linux, as platform_storage.inc describes it: reading and saving the file that the
; player is changing, and the recovery files beside it. The file may also be a disk image.
%include "platform/linux/parts.inc"
%include "platform/linux/files.inc"
%include "platform/disk.inc"

%substr MARK_BEGINS DISK_MARK 1, 4
FINGERPRINT_BYTES   equ 1 << 20             ; checksummed at most; more than any game reads

string recovery_suffix, ".recovery"
string rescued_text, "Unsaved changes are in "
string not_rescued_text, "Unsaved changes could not be written: "

table document_given
    dq      0
endtable

variable document_name, 8
; 1 if it is a disk image, which holds rescued changes too.
variable document_is_disk, 1
variable document_restored, 4
; The file's checksum when last seen; 0 if empty or absent.
variable fingerprint, 4
variable recovery_name, PATH_MAX + 32       ; the newest recovery file that document_open found
variable file_start, FINGERPRINT_BYTES

; Read a file. If it turns out to be a disk image, read the document on that disk instead.
; in:   rdi = name, rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
proc storage_read, rbx, rbp, r12, 8
    alias   name, rbx
    alias   buffer, rbp
    alias   room, r12
    mov     name, rdi
    mov     buffer, rsi
    mov     room.d, edx
    call    file_read_waiting
    cmp     eax, SECTOR_BYTES               ; a disk is longer, and its first bytes are the mark
    jl      .done
    cmp     dword [buffer], MARK_BEGINS
    jne     .done
    mov     [rsp], eax
    mov     rdi, name
    call    use_as_disk
    mov     eax, [rsp]
    jne     .done
    mov     rsi, buffer
    mov     edx, room.d
    call    disk_read_saved
.done:
endproc

; Make a file the document: take its fingerprint, and look for its newest recovery file.
; in:   rdi = name
; out:  eax = 1 if a recovery file is beside it, else 0
proc document_open, rbx
    alias   count, rbx
    mov     [document_name], rdi
    call    use_as_disk
    sete    [document_is_disk]
    jne     .file
    tail_call disk_open
.file:
    call    take_fingerprint
    xor     count.d, count.d
    mov     [document_restored], count.d
.probe:
    mov     rdi, [document_name]
    mov     esi, recovery_suffix
    lea     edx, [count + 1]
    call    file_name_beside
    mov     esi, file_start
    mov     edx, 1
    call    file_peek
    test    eax, eax
    js      .counted
    mov     edi, recovery_name
    mov     esi, file_sibling
    call    string_append
    inc     count.d
    jmp     .probe
.counted:
    xor     eax, eax
    test    count.d, count.d
    setnz   al
endproc

; Make later saves go to another name, where no file is expected yet.
; in:   rdi = name
leaf document_rename
    mov     [document_name], rdi
    mov     dword [fingerprint], 0
    mov     byte [document_is_disk], 0
endproc

; Read the newest recovery file, or the rescued changes on a disk image.
; in:   rsi = buffer, edx = its size
; out:  eax = bytes read, or a failure
leaf document_read_rescued
    cmp     byte [document_is_disk], 0
    jne     disk_read_rescued
    mov     edi, recovery_name
    tail_call file_peek
endproc after_jump

; Checksum the file as it is now, and compare that with the last time.
; out:  ZF clear if the file is not empty and has changed
proc take_fingerprint
    mov     rdi, [document_name]
    mov     esi, file_start
    mov     edx, FINGERPRINT_BYTES
    call    file_peek
    xor     edx, edx
    test    eax, eax
    jle     .taken
    mov     esi, file_start
    mov     edx, eax
    call    checksum
    lea     edx, [rax * 2 + 1]              ; never 0
    cmp     edx, [fingerprint]
    mov     [fingerprint], edx
    return
.taken:
    and     [fingerprint], edx
endproc

; Replace the file's contents, unless another program has changed them. Afterwards remove the
; recovery file, if the game has restored it.
; in:   rdi = bytes, esi = their count
; out:  eax = 0, or a failure
proc document_save
    cmp     byte [document_is_disk], 0
    je      .file
    mov     edx, esi
    mov     rsi, rdi
    tail_call disk_save
.file:
    mov     [file_contents], rdi
    mov     [file_length], esi
    call    take_fingerprint
    mov     eax, STORAGE_CHANGED
    jnz     .done
    mov     rdi, [document_name]
    call    file_store
    test    eax, eax
    js      .done
    call    take_fingerprint
    xor     eax, eax
    xchg    eax, [document_restored]
    test    eax, eax
    jz      .done
    mov     edi, recovery_name
    call    file_remove
    xor     eax, eax
.done:
endproc

; Write a new recovery file, and a message that says where it is or why that failed.
; in:   rdi = room for the message, rsi = bytes, edx = their count
; out:  eax = 0, or a failure; rdi = at the message's zero byte
proc document_rescue, rbx, rbp, r12
    alias   message, rbx
    alias   result, rbp
    alias   place, r12
    mov     message, rdi
    cmp     byte [document_is_disk], 0
    je      .file
    call    disk_rescue
    mov     place, [document_name]
    jmp     .tell
.file:
    mov     [file_contents], rsi
    mov     [file_length], edx
    mov     rdi, [document_name]
    mov     esi, recovery_suffix
    call    file_store_beside
    mov     place.d, file_sibling
.tell:
    mov     result.d, eax
    mov     rdi, message
    test    eax, eax
    js      .failed
    mov     esi, rescued_text
    call    string_append
    mov     rsi, place
    call    string_append_printable
    jmp     .done
.failed:
    mov     esi, not_rescued_text
    call    string_append
    mov     eax, result.d
    call    storage_error_append
.done:
    mov     eax, result.d
endproc
