# The members of the domain's most powerful groups are listed.
platform: windows
stage: errand
purpose: review who is in the administrator groups
sources: [sysmon]
procedures:
  - {tool: <system32>\net.exe, args: group "Domain Admins" /domain}
  - {tool: <system32>\dsquery.exe, args: group -name "Domain Admins" -limit 0}
  - {tool: <system32>\net1.exe, args: group "Enterprise Admins" /domain}
steps:
  - run: {image: <system32>\whoami.exe, args: /all, state: exited}
  - run: {image: <tool>, args: <args>, state: exited}
iocs: []
techniques: [[T1069.002, T1087.002]]
