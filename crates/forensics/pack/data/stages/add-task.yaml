# A task is registered, and hours later its script calls out.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Schedule a recurring usage report to the licence portal, at the address on the order
  - The machine should check in with the leasing company every few hours, by a timed script
  - The warranty provider wants system details sent periodically; automate that
  - Add a Task Scheduler job that posts the inventory to the asset service that we are trying out
terms:
  - <firm> wants system details sent periodically; automate that
  - Schedule a recurring usage report to <firm>
  - The machine should check in with <firm> every few hours, by a timed script
values:
  cmdlet: 'Register-ScheduledTask <task> -Action (New-ScheduledTaskAction powershell.exe ''-NoProfile -File <file>'') -Trigger $t'
  task: \<word1>Report
  file: C:\ProgramData\<word2>\<word3>.ps1
  action: powershell.exe -NoProfile -File <file>
  text: Invoke-RestMethod https://<domain1>/<word4> -Method Post -Body (Get-ComputerInfo | ConvertTo-Json)
procedures:
  - {tool: <system32>\schtasks.exe, args: /create /tn <task> /tr "<action>" /sc hourly /mo 2 /ru SYSTEM}
  - {tool: <powershell>, args: -c Register-ScheduledTask <task> -Xml (gc -Raw C:\ProgramData\<word2>\task.xml)}
  - {tool: <system32>\schtasks.exe, args: /create /f /xml C:\ProgramData\<word2>\def.xml /tn <task>}
steps:
  - write: {path: <file>, text: <text>}
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - task: {name: <task>, command: <action>, user: <operator>}
  - wait: 7200
  - run: {image: <powershell>, args: -NoProfile -File <file>, parent: <svchost>, script: <text>, state: exited}
  - connect: {by: <powershell>, domain: <domain1>, ip: <ip1>}
records: <supplier_records>
iocs: [{type: path, value: <file>}, {type: domain, value: <domain1>}]
allowed: [{type: service, value: <word1>Report}, {type: path, value: C:\ProgramData\<word2>}]
techniques: [T1053.005]
allowed_techniques: [T1082, T1041, T1020, T1029, T1567, T1048]
