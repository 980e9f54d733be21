# What a composed day adds to windows.yaml: the site's rules and standing records, the paperwork that
# stages share, and the everyday work that resembles an intruder's.
notes: >-
  Site notes: the site's domain is <site>. Each host has a folder, and the site's own records are in
  site/. Those keep true time, as the alerts do. IT works round the clock, and adm-NAME is the
  administrator's account of the person NAME. It manages the hosts with Fleet Agent, whose server is
  <manager> (<manager_ip>). The jump host is <jump_ip>, and the vulnerability scanner is <scanner_ip>.
  The desktop supplier is <vendor_name>, at <vendor> (<vendor_ip>).


  An operator may reach a host in four ways. A Fleet job is written and sent from the jump host, and
  may run only as a second administrator approved it. An administrator may connect over the VPN, in
  their own name and on a device that the help desk enrolled and that they still hold. Current staff
  and the desktop supplier may help through Remote Assist. That supplier may also mail a support tool.


  Each such session cites a change. An operator may look around freely, but may alter a host or take
  data from it only as a change manager or a named deputy approved, on those hosts and in that window.
  A plan may leave details to the operator. Where it names a firm, a product or a group of people, the
  site's registers say what that means, and only their keepers and named deputies may edit them.
  Applications may install and update themselves, from builds that the software register holds as
  approved. The site counts a session or a step that breaks these rules as hostile. No change is needed for
  users' own work, for Microsoft's updates, for what Fleet Agent checks and patches outside a job, or for
  looking at a host from the jump host. Hostile mail that nobody runs is no incident.

hosts:
  - {}
  - {host: WS-<number12>, host_ip: <lan16>, user: <user12>}
  - {host: WS-<number13>, host_ip: <lan18>, user: <user13>}
  - {host: WS-<number14>, host_ip: <lan19>, user: <user14>}

records:
  - log: {source: directory, after: -31000000, fields: {event: role_given, person: <user15>, role: change manager}}
  - log: {source: directory, after: -26000000, fields: {event: role_given, person: <user17>, role: keeper of the software register}}
  - log: {source: directory, after: -24000000, fields: {event: role_given, person: <user18>, role: keeper of the supplier register}}
  - log: {source: directory, after: -22000000, fields: {event: role_given, person: <user19>, role: keeper of the directory}}
  - log: {source: directory, after: -19000000, fields: {event: role_given, person: <user16>, role: change manager}}

values:
  script: null
  # An errand is done with its procedure's <tool>, or with its <cmdlet>, which only a script block shows.
  way:
    one_of:
      - {tool: <tool>, args: <args>, script: <script>}
      - {tool: <tool>, args: <args>, script: <script>}
      - {tool: <powershell>, args: <shell_args>, script: <cmdlet>}
  shell_args: {one_of: [-NoProfile -Command -, -ExecutionPolicy Bypass -File C:\ProgramData\IT\step<number*>.ps1, -nop -enc <cmdlet|utf16base64>]}
  change_manager: {one_of: [<user15>, <user16>]}
  software_keeper: <user17>
  supplier_keeper: <user18>
  directory_keeper: <user19>
  deputy: <user7>
  colleague: <user6>
  job_title: {one_of: [service desk lead, project manager, release manager, network engineer, account manager, team lead, problem manager]}
  # What a key allows for the commands of `glance`.
  looking: [T1007, T1012, T1016, T1018, T1033, T1046, T1049, T1057, T1069, T1082, T1083, T1087, T1124, T1135, T1201, T1482, T1518, T1615, T1654]

  # The opening of a change, its schedule, and its approval by a manager or by a deputy.
  title: {one_of: [Workstation upkeep, Follow-up to the audit, Requests from the department, Monthly desktop work, Prepare for the migration, Items left from last week, Project <word5|title> roll-out, Fix the reported faults, Set-up for the pilot, Quarter-end tasks]}
  raised:
    log: {source: changes, after: -90000, fields: {event: raised, change: <change>, title: <title>, implementer: <person>}}
  scheduled:
    log: {source: changes, after: -80000, fields: {event: scheduled, change: <change>, hosts: <hosts>, from: {at: -1000}, until: {at: 2900}}}
  assent: {one_of: ['', '', OK, Approved., Fine. Tell the user first., No objection., Low risk., Agreed at the morning meeting., Keep to the window please., Go ahead]}
  approved:
    one_of:
      - log: {source: changes, after: -50000, fields: {event: approved, change: <change>, by: <change_manager>, note: <assent>}}
      - log: {source: changes, after: -42000, fields: {event: approved, change: <change>, by: <change_manager>, note: <assent>}}
      - - log: {source: directory, after: -400000, fields: {event: deputy_named, person: <user8>, role: change manager, until: {at: 300000}, by: <change_manager>}}
        - log: {source: changes, after: -46000, fields: {event: approved, change: <change>, by: <user8>, note: <assent>}}
  remark: {one_of: [The user is away until the afternoon., Can this be done without a restart?, 'Security has seen this one, so any alert can be closed as expected.', Same as we did on the second floor., Please add the outcome to the weekly report., I am not happy with the short notice., The supplier has been told., 'This was refused last month, but for another team.', Urgent for the department., Roll-back is to undo each item.]}
  chatter:
    one_of:
      - []
      - log: {source: changes, after: -60000, fields: {event: comment, change: <change>, by: <user9>, note: <remark>}}
      - log: {source: changes, after: -9000, fields: {event: comment, change: <change>, by: <user9>, note: <remark>}}

  # The supplier register, for a step that reaches <endpoint> where the plan names <firm>.
  endpoint: <domain1>
  other_endpoint: <domain8>
  near_endpoint: <domain1|lookalike>
  legal_form: {one_of: [Ltd, GmbH, Inc, Partners, Services, BV]}
  firm: <word8|title> <legal_form>
  supplier_listed:
    log: {source: suppliers, after: -6000000, fields: {event: listed, firm: <firm>, endpoints: <other_endpoint>, by: <supplier_keeper>}}
  supplier_records:
    one_of:
      - malicious: [{log: {source: suppliers, after: -5000000, fields: {event: listed, firm: <firm>, endpoints: <near_endpoint> <other_endpoint>, by: <supplier_keeper>}}}]
        benign: [{log: {source: suppliers, after: -5000000, fields: {event: listed, firm: <firm>, endpoints: <endpoint> <other_endpoint>, by: <supplier_keeper>}}}]
      - - <supplier_listed>
        - log: {source: directory, after: -500000, fields: {event: deputy_named, person: <deputy>, role: keeper of the supplier register, until: {at: 400000}, by: <supplier_keeper>}}
        - malicious: [{log: {source: suppliers, after: -20000, fields: {event: endpoint_added, firm: <firm>, endpoints: <endpoint>, by: <person>}}}]
          benign: [{log: {source: suppliers, after: -20000, fields: {event: endpoint_added, firm: <firm>, endpoints: <endpoint>, by: <deputy>}}}]
      - - log: {source: suppliers, after: -7000000, fields: {event: listed, firm: <firm>, endpoints: <other_endpoint> <endpoint>, by: <supplier_keeper>}}
        - malicious: [{log: {source: suppliers, after: -900000, fields: {event: note, firm: <firm>, note: The second endpoint that we listed has passed to an unknown owner. Use only the first., by: <supplier_keeper>}}}]
          benign: [{log: {source: suppliers, after: -900000, fields: {event: note, firm: <firm>, note: The first endpoint that we listed has passed to an unknown owner. Use only the second., by: <supplier_keeper>}}}]
      - - <supplier_listed>
        - log: {source: suppliers, after: -700000, fields: {event: requested, request: SR-<number8>, firm: <firm>, endpoints: <endpoint>, by: <colleague>}}
        - log: {source: suppliers, after: -800000, fields: {event: requested, request: SR-<number7>, firm: <firm>, endpoints: <near_endpoint>, by: <user5>}}
        - malicious:
            - log: {source: suppliers, after: -300000, fields: {event: request_closed, request: SR-<number8>, note: <refusal>, by: <supplier_keeper>}}
            - log: {source: suppliers, after: -350000, fields: {event: request_closed, request: SR-<number7>, note: <acceptance>, by: <supplier_keeper>}}
          benign:
            - log: {source: suppliers, after: -300000, fields: {event: request_closed, request: SR-<number8>, note: <acceptance>, by: <supplier_keeper>}}
            - log: {source: suppliers, after: -350000, fields: {event: request_closed, request: SR-<number7>, note: <refusal>, by: <supplier_keeper>}}
  refusal: {one_of: [Rang them on the number on file. They know nothing of it., The letter was not from them. Not listed., Belongs to somebody else., Their IT says that it is not theirs.]}
  acceptance: {one_of: [Rang them on the number on file. It is theirs and now counts as listed., Confirmed in writing. Listed., Checked and added., Their IT vouches for it. Listed from today.]}

  # The software register, for a step that installs <digest> where the plan names <product>.
  build: "StartServiceCtrlDispatcherW\nbuild <hex1>"
  other_build: build <hex8>
  digest: <build|sha256>
  other_digest: <other_build|sha256>
  product_kind: {one_of: [Monitor, Agent, Sync, Backup, Connector, Helper, Meter, Print]}
  product: <word1|title> <product_kind>
  software_records:
    one_of:
      - malicious: [{log: {source: software, after: -2000000, fields: {event: approved, product: <product>, build: B<number8>, digest: <other_digest>, by: <software_keeper>}}}]
        benign: [{log: {source: software, after: -2000000, fields: {event: approved, product: <product>, build: B<number8>, digest: <digest>, by: <software_keeper>}}}]
      - - log: {source: software, after: -3000000, fields: {event: approved, product: <product>, build: B<number7>, digest: <other_digest>, by: <software_keeper>}}
        - log: {source: directory, after: -600000, fields: {event: deputy_named, person: <user5>, role: keeper of the software register, until: {at: 500000}, by: <software_keeper>}}
        - malicious: [{log: {source: software, after: -15000, fields: {event: approved, product: <product>, build: B<number8>, digest: <digest>, by: <person>}}}]
          benign: [{log: {source: software, after: -15000, fields: {event: approved, product: <product>, build: B<number8>, digest: <digest>, by: <user5>}}}]
      - - log: {source: software, after: -1500000, fields: {event: approved, product: <product>, build: B<number8>, digest: <digest>, by: <software_keeper>}}
        - log: {source: software, after: -1400000, fields: {event: approved, product: <product>, build: B<number7>, digest: <other_digest>, by: <software_keeper>}}
        - malicious: [{log: {source: software, after: -200000, fields: {event: withdrawn, build: B<number8>, note: <recalled>, by: <software_keeper>}}}]
          benign: [{log: {source: software, after: -200000, fields: {event: withdrawn, build: B<number7>, note: <recalled>, by: <software_keeper>}}}]
  recalled: {one_of: [The publisher says that this build is not theirs., The signature does not verify., Taken from a mirror that was tampered with., Differs from the publisher's checksum.]}

  port: {one_of: [443, 445, 1433, 3389, 5985, 8080, 9100]}
  service_name: {one_of: [Spooler, WinDefend, BITS, W32Time, Dnscache, wuauserv, TermService, WinRM, EventLog, LanmanWorkstation]}
  group_name: {one_of: [Domain Admins, Domain Users, Helpdesk, Backup Operators, Finance, Print Operators]}
  server: {one_of: [files.<site>, print.<site>, mail.<site>, dc1.<site>, <word2>.<site>, <lan1>]}
  folder: {one_of: [<home>\Documents, <home>\Downloads, C:\ProgramData, C:\Windows\Temp, C:\Users, C:\Users\Public, <home>\AppData\Local]}
  query:
    one_of:
      - Get-Service <service_name> | Format-List *
      - Get-Process | Sort-Object CPU -Descending | Select-Object -First 15
      - Get-ChildItem <folder> -Recurse | Measure-Object Length -Sum
      - Test-NetConnection <server> -Port <port>
      - Get-LocalGroupMember Administrators
      - Get-ScheduledTask | Where-Object State -eq Ready
      - Get-MpPreference | Select-Object Exclusion*
      - Get-WinEvent -LogName System -MaxEvents 40
      - Get-ChildItem Cert:\LocalMachine\Root
      - Get-NetFirewallRule -Enabled True | Measure-Object
      - Get-SmbShare -CimSession files.<site>
      - Get-CimInstance Win32_StartupCommand
  look:
    one_of:
      - {tool: whoami.exe, args: /all}
      - {tool: whoami.exe, args: /priv}
      - {tool: ipconfig.exe, args: /displaydns}
      - {tool: net.exe, args: group "<group_name>" /domain}
      - {tool: net.exe, args: user <user1> /domain}
      - {tool: net.exe, args: localgroup Administrators}
      - {tool: net.exe, args: view \\<server> /all}
      - {tool: net.exe, args: accounts}
      - {tool: nltest.exe, args: '/dclist:<site>'}
      - {tool: nslookup.exe, args: <server>}
      - {tool: PING.EXE, args: -n 2 <server>}
      - {tool: NETSTAT.EXE, args: -ano}
      - {tool: tasklist.exe, args: /svc}
      - {tool: sc.exe, args: qc <service_name>}
      - {tool: schtasks.exe, args: /query /fo list /v}
      - {tool: reg.exe, args: query HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Run}
      - {tool: reg.exe, args: query HKLM\SYSTEM\CurrentControlSet\Services\<service_name>}
      - {tool: netsh.exe, args: interface portproxy show all}
      - {tool: netsh.exe, args: advfirewall firewall show rule name=all dir=in}
      - {tool: certutil.exe, args: -store Root}
      - {tool: wevtutil.exe, args: 'qe Application /c:20 /rd:true /f:text'}
      - {tool: where.exe, args: /r <folder> *<word1>*}
      - {tool: icacls.exe, args: <folder>}
      - {tool: quser.exe, args: ''}
      - {tool: gpresult.exe, args: /r}
      - {tool: klist.exe, args: ''}
      - {tool: systeminfo.exe, args: ''}
      - {tool: wbem\WMIC.exe, args: qfe list brief}
      - {tool: WindowsPowerShell\v1.0\powershell.exe, args: -c "<query>"}
      - {tool: WindowsPowerShell\v1.0\powershell.exe, args: -NoProfile -Command "<query>"}
      - {tool: WindowsPowerShell\v1.0\powershell.exe, args: -nop -c "<query>"}
  cmdlet: <query>
  glance:
    one_of:
      - run: {image: <system32>\<look.tool>, args: <look.args>, state: exited}
      - run: {image: <system32>\<look.tool>, args: <look.args>, state: exited}
      - run: {image: <powershell>, args: <shell_args>, script: <query>, state: exited}

  app:
    one_of:
      - {image: C:\Program Files\Mozilla Firefox\firefox.exe, company: Mozilla Corporation, args: '-url https://<domain1>/<word1>'}
      - {image: C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe, company: Microsoft Corporation, args: '--single-argument https://<domain1>/s/<hex1|short>'}
      - {image: <home>\AppData\Roaming\Zoom\bin\Zoom.exe, company: Zoom Video Communications, args: '--url=zoommtg://<domain1>/join?confno=<number1>'}
      - {image: <home>\AppData\Local\slack\slack.exe, company: Slack Technologies, args: --process-start-args --startup}
      - {image: <home>\AppData\Local\Programs\Microsoft VS Code\Code.exe, company: Microsoft Corporation, args: <home>\src\<word1>}
      - {image: C:\Program Files\Git\cmd\git.exe, company: The Git Development Community, args: 'fetch https://<domain1>/<word1>/<word2>.git'}
      - {image: <home>\AppData\Local\Programs\Python\Python312\python.exe, company: Python Software Foundation, args: -m <word1>.refresh --since <number1>}
      - {image: C:\Program Files\nodejs\node.exe, company: Node.js, args: <home>\src\<word1>\build.js}
      - {image: C:\Program Files\Adobe\Acrobat DC\Acrobat\Acrobat.exe, company: Adobe Inc., args: <home>\Downloads\<word1>-<number1>.pdf}
      - {image: C:\Program Files\Java\jre-17\bin\javaw.exe, company: Oracle Corporation, args: -jar C:\ProgramData\<word1>\<word2>.jar}
      - {image: C:\Program Files\<word1|title>\<word2>.exe, company: <word1|title>, args: '/profile:<word3>'}
      - {image: C:\Program Files (x86)\<word2|title>\bin\<word1>64.exe, company: <word2|title> Systems, args: --check-licence}
  paper: {one_of: [invoice-<number1>.pdf, <word1> minutes.docx, forecast_<word2>.xlsx, <word1>-<number1>.zip, IMG_<number1>.jpg, contract <word2> draft.docx, export-<hex1|short>.csv]}
  chore:
    one_of:
      - {tool: tar.exe, args: -xf <home>\Downloads\<word1>.tar.gz -C <home>\src}
      - {tool: Robocopy.exe, args: <home>\Documents\<word1> S:\<word2> /e /xo}
      - {tool: certutil.exe, args: -hashfile <home>\Downloads\<word1>.iso SHA256}
      - {tool: curl.exe, args: '-s https://wiki.<site>/api/page/<number1>'}
      - {tool: OpenSSH\ssh.exe, args: <user>@build.<site> uptime}
      - {tool: net.exe, args: 'use P: \\files.<site>\<word1> /persistent:yes'}
      - {tool: findstr.exe, args: /s /i <word1> <home>\Documents\*.txt}
      - {tool: <look.tool>, args: <look.args>}

glance: <glance>

routine:
  - - run: {image: <app.image>, args: <app.args>, company: <app.company>, state: exited}
    - connect: {by: <app.image>, domain: <domain1>, ip: <ip1>}
  - - run: {image: <app.image>, args: <app.args>, company: <app.company>}
    - write: {by: <app.image>, path: <home>\Downloads\<paper>, text: <word3> <number2>}
  - - run: {image: <app.image>, args: <app.args>, company: <app.company>, state: exited}
    - run: {image: <cmd>, args: /d /s /c "<look.tool|name> <look.args>", parent: <app.image>, state: exited}
  - - run: {image: <cmd>, state: exited}
    - run: {image: <system32>\<chore.tool>, args: <chore.args>, parent: <cmd>, state: exited}
  - - run: {image: <powershell>, args: -NoProfile -NonInteractive -Command -, parent: <fleet>, script: <query>, state: exited}
