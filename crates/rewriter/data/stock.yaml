# What any instructions may name, even if a key or a case's evidence holds it too. Lower case, with
# forward slashes, and without a drive or a hive.

# Accounts, groups, host names and services that systems come with.
accounts: >-
  admin administrator administrators anonymous anonymous+logon apache authenticated+users backup
  bin builtin centos daemon debian default defaultaccount domain+admins domain+users ec2-user
  enterprise+admins everyone font+driver+host ftp git guest guests krbtgt local+service localhost
  localservice localsystem mysql network+service networkservice nginx nobody nt+authority
  nt+service oracle postgres public root sa sshd sudo sys syslog system tomcat trustedinstaller
  ubuntu user users wdagutilityaccount window+manager workgroup www-data all+users
  remote+desktop+users backup+operators bits cron eventlog lanmanserver psexesvc rdp schedule
  spooler ssh termservice windefend winrm wuauserv

# Programs and files of the systems themselves, without their endings.
programs: >-
  at attrib auditpol bash bcdedit bitsadmin cat certutil chmod cmd cmstp comsvcs conhost control
  crontab cscript csc csrss curl dash diskshadow dllhost dnscmd dsquery dwm esentutl eventvwr
  expand explorer findstr fodhelper forfiles fsutil gpupdate hh hostname hosts icacls id
  installutil ipconfig kernel32 klist lsass lsm makecab mavinject mmc mpcmdrun msbuild msdt mshta
  msiexec msmpeng mstsc nc ncat net net1 netsh netstat nltest notepad nslookup ntdll ntds ntdsutil
  ntuser odbcconf osk passwd pcalua perl ping powershell powershell_ise pwsh python python3 quser
  reg regasm regedit regsvcs regsvr32 robocopy runas rundll32 runtimebroker sam sc schtasks scp
  scrobj sdclt searchindexer security services sethc sh shadow smss software spoolsv ssh sshd su
  sudo sudoers svchost system systeminfo tar taskeng taskhost taskhostw taskkill tasklist taskmgr
  useradd userinit utilman vssadmin w3wp wbadmin werfault wevtutil wget whoami wininit winlogon
  winrs wmic wmiprvse wscript wsmprovhost wusa xcopy
  advapi32 amsi bcrypt clr cryptbase cryptsp dbgcore dbghelp dwmapi kernelbase mscoree msvcrt
  netapi32 ole32 samlib secur32 shell32 user32 userenv uxtheme vaultcli version wdigest winhttp
  wininet winmm wlbsctrl ws2_32 wtsapi32

# Applications and tools that are known by name. Only the bare name is stock, wherever it lies.
tools: >-
  7z 7za adfind anydesk authorized_keys autoruns bashrc bloodhound chisel chrome excel firefox
  id_rsa iexplore java mimikatz msedge ngrok nmap onedrive outlook plink powerpnt procdump
  procdump64 psexec psexec64 psexesvc putty rar rclone rubeus sdelete sharphound teams teamviewer
  winrar winscp winword

# Ordinary words, which also serve as names of people, machines, services, files and answers.
words: >-
  a about access account accounts active add agent alert all allow an analyst and any app
  application archive are art as attack attacker audit auth bad base batch be benign bill block
  body both bot build but by cache call can case chase check child class clean client close cloud
  code command computer config connection console content copy core correct count create data
  database date dawn db dc debug delete demo deny deploy desktop dev developer device directory
  disk dns do doc document documents domain done down download drew driver dump edge email empty
  end engineer error event evidence evil exchange export fail failed failure faith false file files
  finance find firewall first fix folder for frank from full gateway get good grace grant group has
  health help helpdesk helper high home hope host hr http https hunter id if image import in
  inconclusive incorrect index info init input install installer interactive internal invalid
  invoice is it item jack job jump key lab laptop last left line link linux list load loader local
  log logon login logs low mac machine mail main maintenance malice malicious malware management
  manager mark master max may medium memory message miles mode monitor monitoring n/a name negative
  network neutral new next no node non_malice none normal not note notes null number of off office
  ok old on one only open operator ops or other out output owner page parent pass password pat
  patch path payload pc port positive print printer process prod production program proxy python
  read remote report request result right rob rose rule run runner sales sample scan scanner script
  search secret self send server service session set setup share shell source spam sql staff stage
  staging start state status step storage student success sue support svc sync target task team
  temp test tester text that the this three time tmp to token tool tools true two type unknown up
  update updater updates upload use username valid value victim view vpn was web when will win
  windows with work worker workstation write www yes you zero
