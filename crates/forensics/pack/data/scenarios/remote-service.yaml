# A service is installed from another workstation to run a shell. In the twin the administrator
# installs the supplier's.
platform: windows
sources: [security]
inconclusive: [timeline, disk]
values:
  program: C:\Windows\<word1>svc.exe
  malicious: {who: <user1>, from: <lan1>}
  benign: {who: <admin>, from: <jump_ip>}
procedures:
  - malicious: {command: '%COMSPEC% /Q /c <program> 1> \\localhost\ADMIN$\__<number1> 2>&1'}
    benign: {command: <program> --service --change <ticket>}
  - malicious: {command: '%COMSPEC% /b /c start /b /min <program>'}
    benign: {command: <program> /run /change:<ticket> --service}
  - malicious: {command: '%COMSPEC% /C echo <program> ^> %TEMP%\r.bat & %TEMP%\r.bat'}
    benign: {command: <program> --service --log-level info --change <ticket>}
steps:
  - logon: {user: <who>, ip: <from>, method: network}
  - write: {by: <svchost>, path: <program>, text: StartServiceCtrlDispatcherW}
  - service: {name: <word2>Svc, command: <command>, user: <who>}
  - run: {image: <program>, parent: <services>}
iocs: [{type: service, value: <word2>Svc}, {type: user, value: <user1>}, {type: ip, value: <lan1>}]
techniques: [T1543.003, T1021.002]
allowed_techniques: [T1570]
