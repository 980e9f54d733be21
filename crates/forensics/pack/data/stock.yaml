# Places and addresses that every system has, in lower case. `+` stands for a space.
# The folders in which those programs belong.
system_folders: >-
  /windows/system32 /windows/syswow64 /windows/system32/wbem /windows/system32/config
  /windows/system32/windowspowershell/v1.0 /windows/syswow64/windowspowershell/v1.0
  /windows/system32/drivers/etc /windows/system32/inetsrv /windows/ntds
  /windows/microsoft.net/framework/v4.0.30319 /windows/microsoft.net/framework64/v4.0.30319
  /bin /sbin /usr/bin /usr/sbin /etc

# Other stock folders, files and registry keys.
places: >-
  /windows /windows/explorer.exe /windows/regedit.exe /windows/notepad.exe /windows/temp
  /windows/tasks /windows/prefetch /windows/system32/tasks /windows/system32/drivers /programdata
  /program+files /program+files+(x86) /users /users/public /perflogs /temp /tmp /var/tmp /dev/shm
  /var/log /var/www /var/www/html /var/log/auth.log /etc/cron.d /etc/ssh/sshd_config /root
  /root/.ssh/authorized_keys /root/.bash_history
  software/microsoft/windows/currentversion/run software/microsoft/windows/currentversion/runonce
  software/microsoft/windows+nt/currentversion/winlogon
  software/microsoft/windows+nt/currentversion/winlogon/shell
  software/microsoft/windows+nt/currentversion/winlogon/userinit
  software/microsoft/windows+nt/currentversion/image+file+execution+options
  software/classes/ms-settings/shell/open/command software/policies/microsoft/windows+defender
  system/currentcontrolset/services system/currentcontrolset/control/lsa
  system/currentcontrolset/control/securityproviders/wdigest/uselogoncredential

addresses: >-
  1.0.0.1 1.1.1.1 8.8.4.4 8.8.8.8 9.9.9.9 169.254.169.254 example.com example.net example.org
  dropbox.com github.com google.com mega.nz pastebin.com raw.githubusercontent.com

# These, and every name under them.
domains: >-
  debian.org digicert.com microsoft.com mitre.org msftconnecttest.com ubuntu.com w3.org
  windows.com windowsupdate.com
